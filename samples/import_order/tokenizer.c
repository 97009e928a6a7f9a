/* The native half of a package that bundles an incompatible copy of one of TVM's functions. */
struct registry { int types; };
static struct registry *volatile registry; /* only the package's own start-up code would set this */

int TVMFFITypeGetOrAllocIndex(void) { return ++registry->types; }
