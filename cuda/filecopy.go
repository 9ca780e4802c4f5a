package cuda

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
)

// CopyFromReader fills the buffer with the bytes of r that start at offset, such
// as a tensor in a file of weights. It reads straight into pinned memory, on
// several goroutines at once, as io.ReaderAt allows. A reader that ends early
// gives io.ErrUnexpectedEOF.
//
// When ctx ends it returns as soon as the reads in progress have. After any
// error the buffer is partly filled.
func (b *Buffer[T]) CopyFromReader(ctx context.Context, r io.ReaderAt, offset int64) error {
	return b.memory().copyFile(ctx, toDevice, r == nil, offset, func(chunk []byte, at int64) error {
		n, err := r.ReadAt(chunk, at)
		if n == len(chunk) {
			return nil // even with io.EOF
		}
		if err == nil || errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return fmt.Errorf("read at offset %d: %w", at+int64(n), err)
	})
}

// CopyToWriter writes the buffer to w from offset on, in no particular order. It
// is otherwise like [Buffer.CopyFromReader].
func (b *Buffer[T]) CopyToWriter(ctx context.Context, w io.WriterAt, offset int64) error {
	return b.memory().copyFile(ctx, toHost, w == nil, offset, func(chunk []byte, at int64) error {
		n, err := w.WriteAt(chunk, at)
		if err == nil && n < len(chunk) {
			err = io.ErrShortWrite
		}
		if err != nil {
			return fmt.Errorf("write at offset %d: %w", at+int64(n), err)
		}
		return nil
	})
}

func (m *span) copyFile(ctx context.Context, dir direction, noFile bool, offset int64, move func([]byte, int64) error) error {
	if ctx == nil {
		ctx = context.Background()
	}
	return m.res.call(string(dir), func() error {
		if noFile {
			return invalid("the reader or writer is nil")
		}
		if offset < 0 || offset > math.MaxInt64-int64(m.size) {
			return invalid("offset %d is out of range", offset)
		}
		if err := m.res.settle(ctx); err != nil || m.size == 0 {
			return err
		}
		staging := &m.res.gpu.staging
		first, err := staging.get(ctx)
		if err != nil {
			return err
		}
		return staging.run(ctx, first, &transfer{
			dir: dir, ptr: m.ptr, size: m.size,
			host: func(chunk []byte, at int) error {
				defer staging.gpu.enterScope(fileScope)()
				return guarded(fileScope, func() error { return move(chunk, offset+int64(at)) })
			},
		})
	})
}
