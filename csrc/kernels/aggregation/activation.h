// The activations that fuse into an aggregation, with their slopes.
#pragma once

#include "core/lanes.h"

namespace relcore {

enum class Activation : int {
  kNone,
  kRelu,
  kTanh,
  kSigmoid,
  kElu,
  kSilu,
  kGelu,
  kLeakyRelu,
  kCount
};

// None and relu, which stay in vector registers.
struct SimpleActivation {
  Activation kind;

  template <class L>
  RELCORE_INLINE L value(const L& z) const {
    return kind == Activation::kRelu ? z.relu() : z;
  }
  // gradient × slope(z).
  template <class L>
  RELCORE_INLINE L pull(const L& gradient, const L& z) const {
    return kind == Activation::kRelu ? gradient.where_positive(z) : gradient;
  }
};

// The others, which go through the maths library lane by lane.
struct CurvedActivation {
  Activation kind;

  template <class T>
  [[gnu::noinline]] RELCORE_HD static T evaluate(Activation kind, T z, bool slope) {
    const auto sigmoid = [z] { return 1 / (1 + std::exp(-z)); };
    switch (kind) {
      case Activation::kTanh: {
        const T t = std::tanh(z);
        return slope ? 1 - t * t : t;
      }
      case Activation::kSigmoid: {
        const T s = sigmoid();
        return slope ? s * (1 - s) : s;
      }
      case Activation::kElu:
        return z > 0 ? (slope ? 1 : z) : (slope ? std::exp(z) : std::expm1(z));
      case Activation::kSilu: {
        const T s = sigmoid();
        return slope ? s * (1 + z * (1 - s)) : z * s;
      }
      case Activation::kGelu: {
        const T below = std::erfc(-z * T(0.70710678118654752)) / 2;
        return slope ? below + z * std::exp(-z * z / 2) * T(0.39894228040143268) : z * below;
      }
      default:
        return (z > 0 ? 1 : T(0.01)) * (slope ? 1 : z);
    }
  }

  template <class L>
  RELCORE_INLINE L value(const L& z) const {
    return z.each([this](typename L::Scalar lane) { return evaluate(kind, lane, false); });
  }
  template <class L>
  RELCORE_INLINE L pull(const L& gradient, const L& z) const {
    return gradient *
           z.each([this](typename L::Scalar lane) { return evaluate(kind, lane, true); });
  }
};

}  // namespace relcore
