package driver_test

import (
	"errors"
	"fmt"
	"log"
	"runtime"
	"unsafe"

	"github.com/purecuda/purecuda/driver"
)

func Example() {
	switch err := driver.Init(0); {
	case errors.Is(err, driver.ErrNoDriver), errors.Is(err, driver.CUDA_ERROR_NO_DEVICE):
		fmt.Println("no GPU: using the CPU")
		return
	case err != nil:
		log.Fatal(err)
	}
	var device driver.CUdevice
	if err := driver.DeviceGet(&device, 0); err != nil {
		log.Fatal(err)
	}
	var name [256]byte
	if err := driver.DeviceGetName(&name[0], int32(len(name)), device); err != nil {
		log.Fatal(err)
	}
	fmt.Println(driver.GoString(&name[0]))
}

// JIT options mix addresses with integers, so their values are uintptrs. The
// goroutine must be pinned to a thread that has a current context.
func ExampleModuleLoadDataEx() {
	ptx := []byte(".version 7.0\n.target sm_75\n.address_size 64\n.entry noop() { ret; }\n\x00")
	errorLog := make([]byte, 4096)

	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&errorLog[0]) // the collector does not see its address in values

	options := []driver.CUjit_option{driver.CU_JIT_ERROR_LOG_BUFFER, driver.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES}
	values := []uintptr{uintptr(unsafe.Pointer(&errorLog[0])), uintptr(len(errorLog))}

	var module driver.CUmodule
	err := driver.ModuleLoadDataEx(&module, unsafe.Pointer(&ptx[0]), uint32(len(options)), &options[0], &values[0])
	if err != nil {
		fmt.Println(err, driver.GoString(&errorLog[0]))
	}
}

// The goroutine must be pinned to a thread that has a current context.
func ExampleNewHostFn() {
	var stream driver.CUstream // the default stream

	hello := driver.NewHostFn(func() { fmt.Println("the stream got here") })
	defer hello.Release()
	if err := driver.LaunchHostFunc(stream, hello.Func(), hello.UserData()); err != nil {
		fmt.Println(err)
		return
	}
	if err := errors.Join(driver.StreamSynchronize(stream), hello.Err()); err != nil {
		fmt.Println(err)
	}
}

func ExampleWithOccupancyB2DSize() {
	var kernel driver.CUfunction // from ModuleGetFunction

	var grid, block int32
	err := driver.WithOccupancyB2DSize(
		func(blockSize int32) uint64 { return 4 * uint64(blockSize) },
		func(size driver.CUoccupancyB2DSize) error {
			return driver.OccupancyMaxPotentialBlockSize(&grid, &block, kernel, size, 0, 0)
		})
	fmt.Println(grid, block, err)
}

// A union has a method for each member.
func ExampleCUlaunchAttributeValue() {
	attribute := driver.CUlaunchAttribute{Id: driver.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}
	cluster := attribute.Value.ClusterDim()
	cluster.X, cluster.Y, cluster.Z = 2, 1, 1

	fmt.Println(attribute.Id, attribute.Value.ClusterDim().X)
	// Output: CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION 2
}
