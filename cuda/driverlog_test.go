package cuda

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/purecuda/purecuda/driver"
)

func TestExplanationPicksTheFailedCall(t *testing.T) {
	const log = `[10:00:00.001][7][CUDA][E] an older reason
[10:00:00.001][7][CUDA][E] Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel
[10:00:00.002][7][CUDA][E] first
[10:00:00.002][8][CUDA][E] another thread's
[10:00:00.002][7][CUDA][E] second
[10:00:00.002][7][CUDA][E] Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel
[10:00:00.003][8][CUDA][E] Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuFuncGetParamInfo
[10:00:00.004][7][CUDA][E] Returning 2 (CUDA_ERROR_OUT_OF_MEMORY) from cuMemAlloc_v2
`
	for want, failure := range map[string][]driver.Error{
		"first\nsecond":    {{Func: "cuLaunchKernel", Code: 1}},
		"another thread's": {{Func: "cuFuncGetParamInfo", Code: 1}},
		"":                 {{Func: "cuMemAlloc", Code: 2}, {Func: "cuLaunchKernel", Code: 2}, {Func: "cuInit", Code: 1}},
	} {
		for _, f := range failure {
			assert.Equal(t, want, explanation(log, &f), f.Func)
		}
	}
}
