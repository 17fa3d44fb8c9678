#pragma omp declare target
int on_device_alone(void) { return 5; }
#pragma omp end declare target
