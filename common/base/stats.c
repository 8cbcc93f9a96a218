#include "base/stats.h"

#include <math.h>

#include "base/arith.h"

void series_add(struct series *series, uint64_t iterations, uint64_t ns, uint64_t elapsed_ns)
{
	double n = (double)iterations;

	if (!series->passes)
		series->origin = (double)ns / n;

	double residual = (double)ns - series->origin * n;

	series->passes++;
	series->iterations += iterations;
	series->ns += ns;
	series->elapsed_ns += elapsed_ns;
	series->sum_nn += n * n;
	series->sum_nr += n * residual;
	series->sum_rr += residual * residual;
}

/* The 97.5th percentile of Student's t; past the table, its Cornish-Fisher expansion. */
static double student_t(uint64_t freedom)
{
	static const double table[] = { 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306 };
	double n = (double)freedom;

	if (freedom <= LENGTH(table))
		return table[freedom - 1];
	return 1.95996 + 2.37227 / n + 2.8225 / (n * n) + 2.5558 / (n * n * n);
}

double series_ci95_pct(const struct series *series)
{
	if (series->passes < 2 || !series->ns)
		return NAN;

	/* The variance of a ratio estimator, from the residuals about the ratio itself. */
	double passes = (double)series->passes;
	double shift = (double)series->ns / (double)series->iterations - series->origin;
	double squares =
		series->sum_rr - 2 * shift * series->sum_nr + shift * shift * series->sum_nn;
	double error_of_total = sqrt(fmax(squares, 0) * passes / (passes - 1));

	return 100 * student_t(series->passes - 1) * error_of_total / (double)series->ns;
}
