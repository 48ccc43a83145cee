// Canny's filters and limits. `at(p)` is the input p places along, as a number or a vector.

#define RADIUS 3

// The weights are (5 / (4 pi)) exp(-p^2 / 2) and -(2 / pi) p exp(-p^2 / 2).
#define GAUSSIAN(at)                                                                          \
    ((T)0.004420129279630041 * (at(-3) + at(3)) + (T)0.05384819825462158 * (at(-2) + at(2)) + \
     (T)0.2413308815751348 * (at(-1) + at(1)) + (T)0.3978873577297384 * at(0))
#define DERIVATIVE(at)                                                                        \
    ((T)0.021216620542224198 * (at(-3) - at(3)) + (T)0.17231423441478907 * (at(-2) - at(2)) + \
     (T)0.38612941052021565 * (at(-1) - at(1)))

// Magnitudes are compared as squares. A step moves along an axis if that holds at least
// sin^2(pi / 8) of the square.
#define THRESHOLD_SQUARED ((T)0.01)
#define AXIS_SHARE ((T)0.14644660940672624)
