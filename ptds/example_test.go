package ptds_test

import (
	"fmt"
	"unsafe"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/ptds"
)

func ExampleParse() {
	mode, err := ptds.Parse(" Yes ")
	fmt.Println(mode, err)
	fmt.Println(mode.Pick("cuMemcpyHtoD_v2", "cuMemcpyHtoD_v2_ptds"))
	// Output:
	// per-thread <nil>
	// cuMemcpyHtoD_v2_ptds
}

// Without Pinned, the goroutine could change thread between the two calls. In
// per-thread mode the copy would then be on another stream than the write, and
// could return the old value with no error.
func ExamplePinned() {
	var (
		ctx  driver.CUcontext   // from driver.DevicePrimaryCtxRetain
		word driver.CUdeviceptr // from driver.MemAlloc
		got  uint32
	)
	err := ptds.Pinned(func() error {
		if err := driver.CtxSetCurrent(ctx); err != nil {
			return err
		}
		if err := driver.MemsetD32Async(word, 42, 1, 0); err != nil {
			return err
		}
		return driver.MemcpyDtoH(unsafe.Pointer(&got), word, 4)
	})
	fmt.Println(got, err)
}
