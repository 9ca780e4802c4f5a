package driver

import "strconv"

// Error returns the code's name, number and meaning, without asking the driver.
// It lets a code be the target of [errors.Is].
func (v CUresult) Error() string {
	number := strconv.Itoa(int(v))
	meaning := v.meaning()
	if meaning == "" {
		return "CUDA error " + number + ": this package does not know that code"
	}
	return v.String() + " (" + number + "): " + meaning
}
