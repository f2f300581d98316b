"""python -m emulator.ptx IN.ptx OUT.c"""

import sys
from pathlib import Path

from emulator.ptx.module import translate

Path(sys.argv[2]).write_text(translate(Path(sys.argv[1]).read_text()))
