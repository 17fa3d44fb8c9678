# Only make's own rules compile. CC, CXX and FC come from the test, and so does the linker.
CFLAGS = -O2 -g -fopenmp -MMD -MP -ffunction-sections -fdata-sections
CXXFLAGS = -O3 -std=c++17 -fopenmp -fPIC
MEMBERS = one/part.o two/part.o unused.o nohost.o

program: main.o field.o units.o libparts.a libshapes.so
	$(CC) $(LDFLAGS) main.o field.o units.o -L. -lparts -lshapes -Wl,-rpath,'$$ORIGIN' -Wl,--gc-sections -o $@

# Two members have one name.
libparts.a: $(MEMBERS)
	$(AR) qcs $@ $^

libshapes.so: shapes.o
	$(CXX) $(LDFLAGS) -shared $^ -o $@

field.o: field.f90 units.o
	$(FC) -O2 -c $<

units.o: units.f90
	$(FC) -c $<

-include main.d
