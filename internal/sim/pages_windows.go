package sim

import "golang.org/x/sys/windows"

// mapPages reserves address space. Windows charges for what is committed, touched
// or not, so that waits for the first use.
func mapPages(size uint64) (uint64, error) {
	base, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE, windows.PAGE_READWRITE)
	return uint64(base), err
}

// commitPages makes a range safe to touch.
func commitPages(addr, size uint64) error {
	if size == 0 {
		return nil
	}
	_, err := windows.VirtualAlloc(uintptr(addr), uintptr(size), windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return err
}

// discardPages gives memory back and keeps the addresses. A failure only costs
// memory, as does one to unmap.
func discardPages(base, size uint64) {
	_ = windows.VirtualFree(uintptr(base), uintptr(size), windows.MEM_DECOMMIT)
}

func unmapPages(base, _ uint64) { _ = windows.VirtualFree(uintptr(base), 0, windows.MEM_RELEASE) }
