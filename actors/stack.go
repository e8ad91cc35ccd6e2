package actors

// growStack gives a new goroutine, in one move, the stack that an append or a model call will
// need. Left alone, the stack doubles several times deep inside them, and each doubling has
// to adjust every frame. Every message and every task starts on a new goroutine, so that adds up.
//
//go:noinline
func growStack() {
	var frame [12 << 10]byte
	keep(frame[:])
}

//go:noinline
func keep([]byte) {}
