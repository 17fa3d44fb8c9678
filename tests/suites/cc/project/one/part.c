// The link does not take this member, whose name is that of one which it takes.
#pragma omp declare target
int nowhere(void);
#pragma omp end declare target

int not_called(void) {
  int n;
#pragma omp target map(from : n)
  n = nowhere();
  return n;
}
