#pragma omp declare target
extern int factor;
int scaled(int n);
#pragma omp end declare target

int sum_of_squares(int count);
double total_area(int count);
void fill_field(int count, int *field);
