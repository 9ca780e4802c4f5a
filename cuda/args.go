package cuda

import (
	"slices"
	"unsafe"
)

// Args is an argument list that is built at run time, and may be launched many
// times. Pass a *Args as a launch's only argument. The zero value is empty, and
// reusing one allocates nothing.
//
// Launches only read it, so they may share it; changing it is not safe meanwhile.
type Args struct {
	items []item
	bytes []byte
}

// item is an argument whose value is in Args.bytes.
type item struct {
	typ *argType
	at  int
	res *resource
	err error
}

// Add appends a copy of an argument. A launch reports it if it is unsuitable.
func (a *Args) Add(arg any) {
	if a != nil {
		a.items = append(a.items, item{})
		a.put(&a.items[len(a.items)-1], valueOf(&arg))
	}
}

// Set replaces the argument at index i, counted from 0.
func (a *Args) Set(i int, arg any) error {
	if i < 0 || i >= a.Len() {
		return noGPU.fail("set argument", invalid("index %d is out of range for length %d", i, a.Len()))
	}
	a.put(&a.items[i], valueOf(&arg))
	return nil
}

func (a *Args) put(it *item, v *value) {
	t := argTypeOf(v.typ)
	if room := alignUp(t.size, 8); it.typ == nil || alignUp(it.typ.size, 8) < room {
		it.at = len(a.bytes)
		a.bytes = slices.Grow(a.bytes, room)[:it.at+room]
	}
	it.typ, it.res, it.err = t, nil, t.err
	if t.err == nil {
		it.res, it.err = t.store(unsafe.Pointer(&a.bytes[it.at]), v.data)
	}
}

// Len returns the number of arguments.
func (a *Args) Len() int {
	if a == nil {
		return 0
	}
	return len(a.items)
}

// Reset empties the list, and keeps its memory.
func (a *Args) Reset() {
	if a != nil {
		clear(a.items)
		a.items, a.bytes = a.items[:0], a.bytes[:0]
	}
}
