package sessions

import "sync"

// locks holds a mutex for each name that is in use.
type locks struct{ held sync.Map }

func (l *locks) lock(name string) (unlock func()) {
	released := make(chan struct{})
	for {
		other, taken := l.held.LoadOrStore(name, released)
		if !taken {
			return func() { l.held.Delete(name); close(released) }
		}
		<-other.(chan struct{})
	}
}
