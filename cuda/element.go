package cuda

import (
	"math"
	"reflect"
	"sync"
	"unsafe"
)

// checkedElements remembers the verdict on each composite element type.
var checkedElements sync.Map

// checkElement refuses a type that cannot live outside the Go heap.
func checkElement[T any]() error {
	t := reflect.TypeFor[T]()
	if isNumber(t.Kind()) {
		return nil
	}
	if _, ok := checkedElements.Load(t); ok {
		return nil
	}
	if err := checkPlain(t); err != nil {
		return err
	}
	checkedElements.Store(t, true)
	return nil
}

func isNumber(k reflect.Kind) bool { return k >= reflect.Bool && k <= reflect.Complex128 }

// checkPlain refuses a type that is more than its bytes, or has none.
func checkPlain(t reflect.Type) error {
	if path, found := findPointer(t); found && path == "" {
		return invalid("type %v holds a Go pointer, which means nothing to a device", t)
	} else if found {
		return invalid("type %v holds a Go pointer in %s, which means nothing to a device", t, path)
	}
	if t.Size() == 0 {
		return invalid("type %v has no size", t)
	}
	return nil
}

func findPointer(t reflect.Type) (path string, found bool) {
	switch t.Kind() {
	case reflect.Array:
		if t.Len() > 0 {
			return findPointer(t.Elem())
		}
	case reflect.Struct:
		for f := range t.Fields() {
			if path, found := findPointer(f.Type); found {
				return "." + f.Name + path, true
			}
		}
	default:
		return "", !isNumber(t.Kind())
	}
	return "", false
}

func sizeOf[T any]() int {
	var zero T
	return int(unsafe.Sizeof(zero))
}

// bytesFor is the size of n elements of a type that may live on a device.
func bytesFor[T any](n int) (int, error) {
	if err := checkElement[T](); err != nil {
		return 0, err
	}
	if n < 0 {
		return 0, invalid("the length, %d, is negative", n)
	}
	if n > math.MaxInt/2/sizeOf[T]() {
		return 0, invalid("the size of %d elements of %d bytes overflows", n, sizeOf[T]())
	}
	return n * sizeOf[T](), nil
}

// bytesOf is the memory of s. T has passed checkElement, so any bytes are a T.
func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*sizeOf[T]())
}
