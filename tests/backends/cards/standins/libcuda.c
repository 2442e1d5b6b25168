/* As much of the driver as tells a process that has worked on the GPU from one that has only loaded it. */
static int context;

void work(void) { context = 1; }
void release(void) { context = 0; }
int cuCtxGetCurrent(void **current) { *current = 0; return 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) { *active = context; return 0; }

/* A copy under the name of CUDA's runtime, or of its kernel compiler, answers as those do. */
int cudaRuntimeGetVersion(int *version) { *version = 12040; return 0; }
int nvrtcVersion(int *major, int *minor) { *major = 13; *minor = 2; return 0; }
