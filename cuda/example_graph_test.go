package cuda_test

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/driver"
)

func ExampleGPU_Capture() {
	var (
		gpu    *cuda.GPU
		stream *cuda.Stream
		step   *cuda.Kernel
		x, y   *cuda.Buffer[float32]
	)
	graph, err := gpu.Capture(func(s *cuda.Stream) error {
		// The two launches may overlap. The fork is joined when the capture ends.
		fork, err := s.Fork()
		if err != nil {
			return err
		}
		return errors.Join(
			s.Launch(step, cuda.Cover(x.Len(), 256), x, int32(x.Len())),
			fork.Launch(step, cuda.Cover(y.Len(), 256), y, int32(y.Len())))
	})
	if err != nil {
		log.Fatal(err)
	}
	defer graph.Close()
	for range 1000 {
		if err := stream.Replay(graph); err != nil {
			log.Fatal(err)
		}
	}
	if err := stream.Wait(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func ExampleGraph_Update() {
	var (
		gpu   *cuda.GPU
		graph *cuda.Graph
		scale *cuda.Kernel
		x     *cuda.Buffer[float32]
	)
	// A capture copies its arguments, so a new factor needs an update.
	for _, factor := range []float32{2, 3} {
		err := graph.Update(func(s *cuda.Stream) error {
			return s.Launch(scale, cuda.Cover(x.Len(), 256), factor, x, int32(x.Len()))
		})
		if err == nil {
			err = gpu.Replay(graph)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}

func ExampleWrapBuffer() {
	var gpu *cuda.GPU

	// This stands for memory that another library allocated.
	var ptr driver.CUdeviceptr
	if err := gpu.Do(func() error { return driver.MemAlloc(&ptr, 4*1024) }); err != nil {
		log.Fatal(err)
	}
	x, err := cuda.WrapBuffer[float32](gpu, ptr, 1024, func() {
		// x is closed, and no work of ours uses it any more.
		if err := driver.MemFree(ptr); err != nil {
			log.Print(err)
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	defer x.Close()
	if err := x.Fill(1); err != nil {
		log.Fatal(err)
	}
}

func ExampleImportBuffer() {
	var gpu *cuda.GPU

	// The other process called Export on a buffer from AllocExportable, and keeps
	// that open. Any channel will do for the bytes.
	ticket, err := os.ReadFile("weights.ticket")
	if err != nil {
		log.Fatal(err)
	}
	weights, err := cuda.ImportBuffer[float32](gpu, ticket)
	if err != nil {
		log.Fatal(err)
	}
	defer weights.Close()
	log.Printf("sharing %d weights", weights.Len())
}

// A kernel from Triton takes hidden pointers to scratch memory after its own
// parameters, and its block size follows from its metadata.
func ExampleGPU_LoadModule_triton() {
	var (
		gpu           *cuda.GPU
		cubin         []byte // kernel.asm["cubin"]
		warps, shared int    // kernel.metadata.num_warps and .shared
		x, y, out     *cuda.Buffer[float32]
	)
	module, err := gpu.LoadModule(cubin)
	if err != nil {
		log.Fatal(err)
	}
	add, err := module.Kernel("add")
	if err != nil {
		log.Fatal(err)
	}
	config := cuda.Cover(x.Len(), 1024) // the kernel's BLOCK
	config.Block, config.SharedMemory = cuda.Dim1(32*warps), shared
	if err := gpu.Launch(add, config, x, y, out, int32(x.Len()), nil, nil); err != nil {
		log.Fatal(err)
	}
}
