// Package jail is the kernel's side of the sandbox: namespaces, mounts, Landlock and seccomp.
//
// A jail's first process is a copy of the running program, which this package's init function
// takes over, so a program that embeds the node needs no code for it. Go initialises a package
// as soon as its imports are ready. Keep them few, or every jail pays for the others' set-up.
package jail

import "errors"

// ErrDenied means that the host does not let this process make a jail.
var ErrDenied = errors.New("this host denies the sandbox its namespaces")

// ErrEnded means that a jail's first process is gone, and the jail with it.
var ErrEnded = errors.New("the sandbox has ended")

// Kind says what a mount shows.
type Kind int

// The kinds of mount.
const (
	ReadOnly Kind = iota // the host's Source
	Writable             // the host's Source
	Link                 // a symbolic link to Source
	Text                 // a read-only file that holds Source
	Empty                // nothing, in place of what the mount above it has there
	Memory               // a writable folder that ends with the jail
	Processes
	Terminals
)

// Mount is one entry of a jail's file system.
type Mount struct {
	Kind Kind
	// Path is the place inside the jail.
	Path string
	// Source holds no link if it is a path of the host. One that does is left out: it may lie
	// in a workspace, as a folder on PATH often does, where an agent chose the link's target.
	Source string
	// Required makes it an error if Source is left out.
	Required bool
}

// Overlay is a copy-on-write folder. Nothing in it is synced to disk.
type Overlay struct {
	// Dir is the host's folder that it stands for: it takes the place of each writable mount with that Source.
	Dir string
	// Upper takes the changes, and Work is a folder for the kernel on the same file system.
	Upper, Work string
	// Lower are the layers that stay as they are, from the top down. The kernel has room for a dozen.
	Lower []string
}

// Layers are all of an overlay's folders that show, from the top down.
func (o Overlay) Layers() []string { return append([]string{o.Upper}, o.Lower...) }

// Rules are what Landlock and seccomp allow.
type Rules struct {
	Read, Write []string
	// Network is whether the node's own network may be used.
	Network bool
}

// Plan is all that a jail is made from.
type Plan struct {
	// Mounts come after the mounts that they lie in.
	Mounts []Mount
	// Overlays have been mounted by the Mounter that the jail is made with.
	Overlays []Overlay
	// Pins lie in writable mounts. They are read-only, and stay where they are.
	Pins []string
	// Rules name paths inside the jail. Without Network, it has a loopback of its own.
	Rules Rules
}

// Program is a command to start in a jail.
type Program struct {
	// Argv[0] is an absolute path.
	Argv, Env []string
	Dir       string
	// Tag is an entry of Env that no other command has. It marks those that leave the process group.
	Tag string
}
