//go:build windows && amd64 && !nocuda

package loader

import (
	"encoding/binary"
	"errors"
	"io"

	"golang.org/x/sys/windows"
)

func unsupported() error { return nil }

func hostSystem() system {
	dir, err := windows.GetSystemDirectory()
	if err != nil {
		return system{}
	}
	return system{dirs: []string{dir}}
}

// load takes an absolute path. The flags keep the search for the library's own
// imports out of the working directory and PATH too.
func load(path string) (*Library, error) {
	const flags = windows.LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | windows.LOAD_LIBRARY_SEARCH_SYSTEM32
	handle, err := windows.LoadLibraryEx(path, 0, flags)
	if errors.Is(err, windows.ERROR_MOD_NOT_FOUND) {
		return nil, errors.New("a DLL that it needs is neither beside it nor in the system directory")
	}
	if err != nil {
		return nil, err
	}
	return &Library{handle: uintptr(handle), path: path}, nil
}

// loaded returns the library that already answers to a file name, or nil.
func loaded(file string) *Library {
	name, err := windows.UTF16PtrFromString(file)
	if err != nil {
		return nil
	}
	// This takes a reference, so whoever loaded the library cannot unload it.
	var handle windows.Handle
	if windows.GetModuleHandleEx(0, name, &handle) != nil {
		return nil
	}
	path := make([]uint16, windows.MAX_LONG_PATH)
	if n, err := windows.GetModuleFileName(handle, &path[0], windows.MAX_LONG_PATH); err == nil {
		file = windows.UTF16ToString(path[:n])
	}
	return &Library{handle: uintptr(handle), path: file}
}

func lookup(handle uintptr, name string) uintptr {
	addr, _ := windows.GetProcAddress(windows.Handle(handle), name) // the error says no more than the zero
	return addr
}

// answersAsStub is false: on Windows programs link against an import library.
func answersAsStub(uintptr) bool { return false }

func inspectFormat(r io.ReaderAt, _ int64, _ Spec) error {
	const (
		machineI386  = 0x14c
		machineAMD64 = 0x8664
	)
	errNotDLL := errors.New("not a DLL")
	var dos [64]byte
	_, err := r.ReadAt(dos[:], 0)
	if string(dos[:2]) != "MZ" {
		return errNotDLL
	}
	if err != nil {
		return errTruncated
	}
	var pe [6]byte
	if _, err := r.ReadAt(pe[:], int64(binary.LittleEndian.Uint32(dos[60:]))); err != nil {
		return errTruncated
	}
	switch machine := binary.LittleEndian.Uint16(pe[4:]); {
	case string(pe[:4]) != "PE\x00\x00":
		return errNotDLL
	case machine == machineI386:
		return errors.New("a 32-bit library")
	case machine != machineAMD64:
		return errors.New("built for another architecture than amd64")
	}
	return nil
}
