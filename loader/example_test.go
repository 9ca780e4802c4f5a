package loader_test

import (
	"fmt"

	"github.com/purecuda/purecuda/loader"
)

func ExampleOpen() {
	lib, err := loader.Open(loader.Spec{
		Name:     "cuBLAS",
		Files:    []string{"libcublas.so.13", "libcublas.so.12"},
		Dirs:     []string{"/usr/local/cuda/lib64", "/usr/local/cuda-*/lib64"},
		Symbol:   "cublasCreate_v2",
		Siblings: []string{"libcublasLt.so.*"},
		Hint:     "install the CUDA toolkit",
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	// The address is ready for purego.RegisterFunc.
	addr, err := lib.Lookup("cublasSgemm_v2")
	fmt.Println(lib.Path(), addr, err)
}

func ExampleFind() {
	for _, c := range loader.Find(loader.CUDADriver("")) {
		fmt.Println(c.Path, c.Source, c.Err)
	}
}
