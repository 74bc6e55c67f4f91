// Repaired forms that only a run can judge. The program prints the same with and without OpenACC.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>

const int N = 333, M = 77;
double grid[N][M];
int limit = N;

struct Vector {
  int n;
  double *data;
};

struct Particles {
  int n = N;
  double mass[N];
  void fill(double *__restrict from) {
#pragma acc kernels
    for (int i = 0; i < n; i++) mass[i] = 2 * from[i];
  }
};

void reference(double &total) {
#pragma acc kernels
  for (int i = 0; i < N; i++)
    for (int j = 0; j < M; j++) total += grid[i][j];
}

double through_a_structure(Vector *v) {
  double s = 0;
#pragma acc parallel loop
  for (int i = 0; i < v->n; i++) s += v->data[i];
  return s;
}

double with_a_member_clause(Vector *v) {
  double s = 0;
#pragma acc parallel loop present(v, v->data)
  for (int i = 0; i < v->n; i++) s += v->data[i];
  return s;
}

void parameter(double a[N][M]) {
#pragma acc parallel loop copy(a) tile(32, 32)
  for (int i = 1; i < N - 1; i++)
    for (int j = 1; j < M - 1; j++) a[i][j] += i - j;
}

double in_a_thread(const double *x) {
  double s = 0;
#pragma acc parallel loop
  for (int i = 0; i < N; i++) s += x[i];
  return s;
}

double sum(const double *x, int n) {
  double s = 0;
  for (int i = 0; i < n; i++) s += x[i] * (i % 7 + 1);
  return s;
}

#pragma acc routine vector
double row_sum(const double *row) {
  double sum = 0;
#pragma acc loop vector
  for (int j = 0; j < M; j++) sum += row[j];
  return sum;
}

#pragma acc routine worker
double reversed(const double *row, int at) {
  double copy[M], largest = 0;
#pragma acc loop
  for (int j = 0; j < M; j++) copy[M - 1 - j] = row[j];
#pragma acc loop
  for (int j = 0; j < M; j++) largest = std::max(largest, row[j] + j);
  return copy[at] + largest;
}

void scale(double *y, const double &factor) {
#pragma acc kernels
  for (int i = 0; i < N; i++) y[i] *= factor;
}

int main(int argc, char **argv) {
  double *x = new double[N], *y = new double[N](), result = 0;
  for (int i = 0; i < N; i++) x[i] = i % 17;
  for (int i = 0; i < N * M; i++) grid[i / M][i % M] = i % 13;
  std::string form = argv[argc - 1];
  Vector v = {N, x}, *pv = &v;

  if (form == "reference") {
    result = 5;
    reference(result);
  } else if (form == "truth") {
    bool all = true, any = false;
#pragma acc kernels copyin(x[0:N])
    for (int i = 0; i < N; i++) {
      all = all && x[i] < 16;
      any = any || x[i] > 15;
    }
    result = 10 * all + any;
  } else if (form == "flag") {
    int found = 0;
#pragma acc parallel loop
    for (int i = 0; i < N; i++)
      if (x[i] == 16) found = 1;
    result = found;
  } else if (form == "atomic") {
    int count = 0;
#pragma acc parallel loop
    for (int i = 0; i < N; i++) {
#pragma acc atomic
      count += 2;
    }
    result = count;
  } else if (form == "this") {
    Particles particles;
    particles.fill(x);
    result = sum(particles.mass, N);
  } else if (form == "structure" || form == "member") {
#pragma acc enter data copyin(pv[0:1])
#pragma acc enter data copyin(pv->data[0:N])
    result = form == "member" ? with_a_member_clause(pv) : through_a_structure(pv);
#pragma acc exit data delete(pv->data)
#pragma acc exit data delete(pv)
  } else if (form == "tile") {
    parameter(grid);
    result = sum(grid[0], N * M);
  } else if (form == "element") {
#pragma acc parallel loop
    for (int i = 0; i < N; i++)
#pragma acc loop
      for (int j = 0; j < M; j++) y[i] += grid[i][j];
    result = sum(y, N);
  } else if (form == "private") {
#pragma acc parallel loop
    for (int i = 0; i < N; i++) {
      double row[M];
#pragma acc loop
      for (int j = 0; j < M; j++) row[j] = grid[i][j] + j;
      y[i] = row[i % M];
    }
    result = sum(y, N);
  } else if (form == "gang-private") {
    double row[M];
#pragma acc parallel loop gang private(row)
    for (int i = 0; i < N; i++) {
#pragma acc loop vector
      for (int j = 0; j < M; j++) row[j] = grid[i][j] + j;
      y[i] = row[i % M];
    }
    result = sum(y, N);
  } else if (form == "in-order") {
#pragma acc parallel loop seq
    for (int i = 0; i < N; i++) result += x[i];
#pragma acc serial loop
    for (int i = 0; i < N; i++) result += 2 * x[i];
  } else if (form == "sweeps") {
    double largest;
#pragma acc kernels copy(grid)
    {
      for (int k = 1; k < 20; k++) {
        largest = 0;
        for (int j = 0; j < M; j++) {
          grid[k][j] += grid[k - 1][j];
          largest = std::max(largest, grid[k][j]);
        }
        grid[k][0] = largest;
        if (largest > 500) break;
      }
    }
    result = sum(grid[0], N * M);
  } else if (form == "device-scalar") {
#pragma acc enter data copyin(limit)
#pragma acc kernels
    limit = 100;
#pragma acc kernels copy(y[0:N])
    for (int i = 0; i < limit; i++) y[i] = limit;
    result = sum(y, N);
  } else if (form == "routine") {
#pragma acc parallel loop gang copy(y[0:N])
    for (int i = 0; i < N; i++) y[i] = row_sum(grid[i]);
    result = sum(y, N);
  } else if (form == "routine-array") {
#pragma acc parallel loop gang copy(y[0:N])
    for (int i = 0; i < N; i++) y[i] = reversed(grid[i], i % M);
    result = sum(y, N);
  } else if (form == "walking") {
#pragma acc parallel loop copyin(x[0:N])
    for (double *p = x; p < x + N; p++) result += *p;
  } else if (form == "scaled") {
    scale(x, 2);
    scale(x, x[3]);
    result = sum(x, N);
  } else if (form == "self") {
    for (int k = 0; k < 2; k++) {
#pragma acc parallel loop self(k)
      for (int i = 0; i < N; i++) y[i] += x[i];
    }
    result = sum(y, N);
  } else if (form == "threads") {
#pragma omp parallel for num_threads(4) reduction(+ : result)
    for (int t = 0; t < 40; t++) result += in_a_thread(x);
  } else {
    return 1;
  }
  printf("%.1f\n", result);
}
