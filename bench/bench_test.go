package main

import "testing"

func TestTheBaselineTakesTheStepsOfItsTask(t *testing.T) {
	scratch = t.TempDir()
	t.Chdir(notes())
	m := reading.serve()
	defer m.Close()
	if converse(m.URL, task(120)); m.calls() != 120 {
		t.Errorf("the model was called %d times, want 120", m.calls())
	}
}

func TestCountsAreGroupedByThousands(t *testing.T) {
	for n, want := range map[float64]string{0: "0", 999.4: "999", 999.6: "1,000", 1234567: "1,234,567"} {
		if got := count(n); got != want {
			t.Errorf("count(%v) = %q, want %q", n, got, want)
		}
	}
}
