from itertools import product

import pytest
import torch

import relcore

Chem = pytest.importorskip("rdkit.Chem")

STRANGERS = {
    "mirex": "ClC1(C2(Cl)C3(Cl)C4(Cl)C5(Cl)C1(Cl)C3(Cl)Cl)C5(Cl)C(Cl)(Cl)C24Cl",
    "cubane": "C12C3C4C1C5C2C3C45",
    "adamantane": "C1C2CC3CC1CC(C2)C3",
    "C60": "c12c3c4c5c1c1c6c7c2c2c8c3c3c9c4c4c%10c5c5c1c1c6c6c%11c7c2c2c7c8c3c3c8c9c4c4c9c%10c5c5c1"
    "c1c6c6c%11c2c2c7c3c3c8c4c4c9c5c1c1c6c2c3c41",
    "salt": "[Na+].[Cl-]",
    "water": "O",
    "helium": "[He]",
    "uranium hexafluoride": "F[U](F)(F)(F)(F)F",
}


@pytest.mark.parametrize("options", [{}, {"model": "rgin"}])
def test_cages_salts_and_strange_atoms_stay_in_range(options):
    from rdkit.Chem.Crippen import MolLogP

    cores = ["C", "CCCC", "C(Cl)(Cl)", "c1ccc(cc1)", "C1CCC(CC1)", "C1CC(CO1)", "c1ccc2cc(ccc2c1)"]
    ends = ["C", "O", "N", "Cl", "CCO", "CCCCC"]
    texts = list(map("".join, product(ends, cores, ends)))
    molecules = relcore.from_smiles(texts)
    molecules.y = y = torch.tensor([MolLogP(Chem.MolFromSmiles(text)) for text in texts])
    result = relcore.experiments.run(molecules, trials=1, epochs=12, **options)
    assert result.validation.mean < y.std() / 2
    predicted = result.models[0].predict(relcore.from_smiles(list(STRANGERS.values())))
    margin = (y.max() - y.min()) / 2
    for name, value in zip(STRANGERS, predicted):
        assert y.min() - margin < value < y.max() + margin, name
