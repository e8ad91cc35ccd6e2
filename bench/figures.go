package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

// median measures -rounds times.
func median[T cmp.Ordered](measure func() T) T {
	values := make([]T, *rounds)
	for i := range values {
		values[i] = measure()
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func medianTime(do func()) time.Duration {
	return median(func() time.Duration { return timed(do) })
}

// cost is what some units of work took. CPU and memory are those of the measured processes alone.
type cost struct {
	units     int
	wall, cpu time.Duration
	peakBytes float64
}

func measure(units int, work func(), processes ...*process) cost {
	c := cost{units: units}
	for _, p := range processes {
		c.cpu -= p.cpu()
	}
	c.wall = timed(work)
	for _, p := range processes {
		c.cpu += p.cpu()
		c.peakBytes += p.peakBytes()
	}
	return c
}

func (c cost) rate() float64          { return float64(c.units) / c.wall.Seconds() }
func (c cost) cpuEach() time.Duration { return c.cpu / time.Duration(c.units) }

// medianOfRounds runs each contender once a round, so that all meet the same machine, and returns each one's median run.
func medianOfRounds(contenders ...func() cost) []cost {
	runs := make([][]cost, len(contenders))
	for range *rounds {
		for i, run := range contenders {
			runs[i] = append(runs[i], run())
		}
	}
	medians := make([]cost, len(runs))
	for i, costs := range runs {
		slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })
		medians[i] = costs[len(costs)/2]
	}
	return medians
}

// cellsWithRatios gives the cells for rate, CPU and peak memory, each with its ratio to base.
func (c cost) cellsWithRatios(base cost) []string {
	cells := []string{count(c.rate()), millis(c.cpuEach()), mebibytes(c.peakBytes)}
	if c != base {
		for i, ratio := range []float64{c.rate() / base.rate(), c.cpu.Seconds() / base.cpu.Seconds(), c.peakBytes / base.peakBytes} {
			cells[i] += fmt.Sprintf(" (%.2f×)", ratio)
		}
	}
	return cells
}

func header(cells ...string) {
	row(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}

func row(cells ...string) { fmt.Println("|", strings.Join(cells, " | "), "|") }

func count[N int | uint64 | float64](n N) string {
	digits := fmt.Sprintf("%.0f", float64(n))
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func millis(d time.Duration) string {
	if d < 10*time.Millisecond {
		return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
	}
	return count(d.Seconds()*1000) + " ms"
}

func mebibytes(bytes float64) string { return fmt.Sprintf("%.1f MiB", bytes/(1<<20)) }
