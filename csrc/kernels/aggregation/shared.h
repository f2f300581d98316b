// Σ activation(sender[τ] + shared[δ]) over a factored relation, and its gradients.
//
// The message does not depend on the receiver, so a group's messages are totalled once. In the
// other direction, the message of (τ, δ) reached every other member of δ.
#pragma once

#include "kernels/aggregation/others.h"

namespace relcore {

template <class T, class Act>
struct SharedMessage {
  Features<const T> sender, shared;
  Act activation;

  template <class L>
  RELCORE_INLINE L input(int64_t member, int64_t group, int64_t channel) const {
    const L own = sender.template load<L>(member, channel);
    return shared.data ? own + shared.template load<L>(group, channel) : own;
  }
  template <class L>
  RELCORE_INLINE L at(int64_t member, int64_t group, int64_t channel) const {
    return activation.value(input<L>(member, group, channel));
  }
};

template <class T, class Act>
struct SharedArrival {
  Others<T, SharedMessage<T, Act>> messages;

  template <class L>
  RELCORE_INLINE L at(int64_t receiver, int64_t group, int64_t channel) const {
    return messages.template without<L>(receiver, group, channel);
  }
};

// Summed over a member's groups it is the sender's gradient; over a group's members, the group's.
template <class T, class Act>
struct SharedGradient {
  SharedMessage<T, Act> message;
  Others<T, ScaledRow<T>> gradients;
  bool rows_are_groups;

  template <class L>
  RELCORE_INLINE L at(int64_t row, int64_t column, int64_t channel) const {
    const int64_t member = rows_are_groups ? column : row, group = rows_are_groups ? row : column;
    return message.activation.pull(gradients.template without<L>(member, group, channel),
                                   message.template input<L>(member, group, channel));
  }
};

}  // namespace relcore
