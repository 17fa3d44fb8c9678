// Maps and routines that the builder has no need of.
#include <omp.h>

#define CHECK(condition) if (!(condition)) return __LINE__

int linked[3] = {1, 2, 3}, *global_pointer;
#pragma omp declare target link(linked)

#pragma omp declare target
int sum_of_linked(void) { return linked[0] + linked[1] + linked[2]; }
#pragma omp end declare target

typedef struct { int count, *data; } List;
#pragma omp declare mapper(whole : List list) map(list, list.data[0:list.count])

int check(void) {
  int sum = 0, host = omp_get_initial_device();
  for (int round = 0; round < 2; round++) {
#pragma omp target map(linked, sum)
    sum += sum_of_linked(), linked[0] = 10;
  }
  CHECK(sum == 6 + 15 && linked[0] == 10 && !omp_target_is_present(linked, 0));

  int data[4] = {1, 2, 3, 4};
  List list = {4, data}, lists[2] = {{2, data}, {2, data + 2}};
#pragma omp target map(list.count, list.data[1:2])
  list.data[2] += list.count;
  CHECK(data[2] == 7 && list.data == data);
#pragma omp target map(mapper(whole), tofrom : list)
  list.data[0] = 20;
  CHECK(data[0] == 20 && list.data == data && !omp_target_is_present(&list, 0));
#pragma omp target map(mapper(whole), tofrom : lists[0:2])
  lists[1].data[1] = lists[0].data[1];
  CHECK(data[3] == 2 && lists[1].data == data + 2 && !omp_target_is_present(lists, 0));
  global_pointer = data;
#pragma omp target map(global_pointer[0:2])
  global_pointer[1] = 30;
  CHECK(data[1] == 30 && !omp_target_is_present(&global_pointer, 0) && !omp_target_is_present(data, 0));

  // A block of 2 x 2 x 2 goes to the device, and comes back to another place.
  int cube[3][3][4], back[2][3][3] = {0}, *block = omp_target_alloc(8 * sizeof(int), 0);
  for (int i = 0; i < 36; i++) cube[i / 12][i / 4 % 3][i % 4] = i;
  size_t two[] = {2, 2, 2}, zero[] = {0, 0, 0}, from[] = {1, 0, 2}, to[] = {0, 1, 1};
  size_t cube_extents[] = {3, 3, 4}, back_extents[] = {2, 3, 3};
  CHECK(!omp_target_memcpy_rect(block, cube, sizeof(int), 3, two, zero, from, two, cube_extents, 0, host));
  CHECK(!omp_target_memcpy_rect(back, block, sizeof(int), 3, two, to, zero, back_extents, two, host, 0));
  CHECK(back[0][1][1] == 14 && back[0][2][2] == 19 && back[1][1][2] == 27 && back[1][2][0] == 0);
  CHECK(omp_target_memcpy_rect(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, host) >= 3);

  CHECK(omp_target_memset(block, 1, 8, 0) == block);
  CHECK(!omp_target_memcpy(block, block, sizeof(int), 0, 2 * sizeof(int), 0, 0));
  omp_depend_t after;
  int late = 0;
#pragma omp depobj(after) depend(in : late)
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out : late) shared(late)
    late = 40;
    omp_target_memcpy_async(block, &late, sizeof late, 2 * sizeof(int), 0, 0, host, 1, &after);
  }
  CHECK(!omp_target_associate_ptr(data, block, 3 * sizeof(int), 0, 0));
  CHECK(omp_target_associate_ptr(data, block, 3 * sizeof(int), sizeof(int), 0));
  CHECK(omp_get_mapped_ptr(data + 1, 0) == block + 1);
#pragma omp target update from(data[0:3])
  CHECK(data[0] == 18 && data[1] == 0x01010101 && data[2] == 40);
  CHECK(!omp_target_disassociate_ptr(data, 0) && omp_target_disassociate_ptr(data, 0));
  CHECK(!omp_target_is_accessible(data, 4, 0) && omp_target_is_accessible(data, 4, host));
  omp_target_free(block, 0);
  CHECK(!omp_target_alloc((size_t)1 << 60, 0));
  return 0;
}

void strided(void) {
  int table[4][8] = {0};
#pragma omp target update to(table[3][1:3:2])
}
