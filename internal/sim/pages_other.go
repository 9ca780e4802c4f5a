//go:build !linux && !darwin && !windows

package sim

import "errors"

// No machine can be installed here.

func mapPages(uint64) (uint64, error) { return 0, errors.ErrUnsupported }
func commitPages(_, _ uint64) error   { return errors.ErrUnsupported }
func discardPages(_, _ uint64)        {}
func unmapPages(_, _ uint64)          {}
