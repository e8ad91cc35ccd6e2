// Package must stops a test when something that it builds on fails.
package must

import (
	"testing"
	"time"
)

// Do panics on an error.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}

// Get returns the value of a call, or panics on its error.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}

// Eventually waits until holds is true, and fails the test after a minute.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting:", what)
		}
	}
}
