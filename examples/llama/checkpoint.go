package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// A checkpoint is a model whose weights are known to fit its config, and are not read yet.
type checkpoint struct {
	config
	tensors map[string]*tensor
	files   []*os.File
}

// A tensor is an entry in the header of a safetensors file.
type tensor struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"` // of its start and end, counted from the end of the header
	data    *io.SectionReader
}

var typeSizes = map[string]int{"BF16": 2, "F16": 2, "F32": 4}

func (t *tensor) len() int { return int(t.data.Size()) / typeSizes[t.Type] }

// openCheckpoint opens a folder that save_pretrained wrote.
func openCheckpoint(dir string) (_ *checkpoint, err error) {
	if info, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder; download the model, and name the folder that has its config.json", dir)
	}
	c := &checkpoint{tensors: map[string]*tensor{}}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	if c.config, err = readConfig(dir); err != nil {
		return nil, err
	}
	names, err := shardNames(dir)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		file, err := os.Open(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w; the checkpoint is incomplete, so download that file", err)
		} else if err != nil {
			return nil, err
		}
		c.files = append(c.files, file)
		if err := c.readHeader(file); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name(), err)
		}
	}
	if err := c.checkTensors(); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return c, nil
}

func (c *checkpoint) Close() {
	for _, file := range c.files {
		_ = file.Close() // it was only read
	}
}

// shardNames lists the files of weights. As in transformers, a single file comes before an index.
func shardNames(dir string) ([]string, error) {
	const single = "model.safetensors"
	if _, err := os.Lstat(filepath.Join(dir, single)); err == nil {
		return []string{single}, nil
	}
	var index struct {
		Files map[string]string `json:"weight_map"`
	}
	path := filepath.Join(dir, single+".index.json")
	if err := readJSON(path, &index); errors.Is(err, fs.ErrNotExist) {
		if shards, _ := fs.Glob(os.DirFS(dir), "model-*-of-*.safetensors"); len(shards) > 0 {
			return nil, fmt.Errorf("%s has %s, but not the %s.index.json that lists the shards; download that too", dir, shards[0], single)
		}
		return nil, fmt.Errorf("%s has neither %s nor %[2]s.index.json; pytorch_model.bin and GGUF are not implemented", dir, single)
	} else if err != nil {
		return nil, err
	}
	names := slices.Compact(slices.Sorted(maps.Values(index.Files)))
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !filepath.IsLocal(name) }) {
		return nil, fmt.Errorf("%s: weight_map must name files in its own folder, and has %q", path, names)
	}
	return names, nil
}

// readHeader adds the tensors of a safetensors file. That is the length of a header in 8
// bytes, the header in JSON, and the tensors with nothing between or after them.
func (c *checkpoint) readHeader(file *os.File) error {
	const maxHeader = 100_000_000 // the format's own limit
	info, err := file.Stat()
	if err != nil {
		return err
	}
	first := make([]byte, 32)
	n, err := file.ReadAt(first, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	length := binary.LittleEndian.Uint64(first)
	start := 8 + int64(length)
	switch {
	case bytes.Contains(first, lfsPointer):
		return errLFSPointer
	case length > maxHeader:
		return fmt.Errorf("it is not a safetensors file: it starts with %q", first[:n])
	case start > info.Size():
		return fmt.Errorf("it is truncated: its %d bytes end within the header; download it again", info.Size())
	}
	var header map[string]tensor
	if err := json.NewDecoder(io.NewSectionReader(file, 8, start-8)).Decode(&header); err != nil {
		return fmt.Errorf("its header is damaged: %w", err)
	}
	delete(header, "__metadata__")
	var end int64
	for _, name := range slices.SortedFunc(maps.Keys(header), func(a, b string) int {
		x, y := header[a].Offsets, header[b].Offsets
		return slices.Compare(x[:], y[:])
	}) {
		t := header[name]
		if t.Offsets[0] != end || t.Offsets[1] < end {
			return fmt.Errorf("its header is damaged: %s has the offsets %d, but the tensor before ends at %d", name, t.Offsets, end)
		}
		if c.tensors[name] != nil {
			return fmt.Errorf("another shard has %s too; are they from one checkpoint?", name)
		}
		t.data = io.NewSectionReader(file, start+end, t.Offsets[1]-end)
		c.tensors[name], end = &t, t.Offsets[1]
	}
	if have := info.Size() - start; have != end {
		return fmt.Errorf("it is truncated or changed: it has %d bytes of tensors, and its header says %d; download it again", have, end)
	}
	return nil
}

// checkTensors makes sure that the tensors are those that the config describes, and no others.
func (c *checkpoint) checkTensors() error {
	if either := cmp.Or(c.tensors[embeddingName], c.tensors[headName]); c.Tied && either != nil {
		c.tensors[embeddingName], c.tensors[headName] = either, cmp.Or(c.tensors[headName], either)
	}
	unused := maps.Clone(c.tensors)
	for name, shape := range c.shapes() {
		t := c.tensors[name]
		switch {
		case t == nil:
			return c.errLacking(name)
		case typeSizes[t.Type] == 0:
			return fmt.Errorf("%s has the type %q, which is not implemented, only BF16, F16 and F32", name, t.Type)
		case !slices.Equal(t.Shape, shape):
			return fmt.Errorf("%s has the shape %d, but config.json calls for %d", name, t.Shape, shape)
		case t.data.Size() != elements(shape)*int64(typeSizes[t.Type]):
			return fmt.Errorf("%s has %d bytes, which is not %d of %s", name, t.data.Size(), shape, t.Type)
		}
		delete(unused, name)
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		if !strings.HasSuffix(name, ".rotary_emb.inv_freq") { // old checkpoints store these, and nothing reads them
			return fmt.Errorf("the weights have %s, which the model of config.json does not", name)
		}
	}
	return nil
}

// errLacking also explains the names of a model that was saved within a wrapper, such as
// torch.compile's, or with no head.
func (c *checkpoint) errLacking(name string) error {
	for _, other := range slices.Sorted(maps.Keys(c.tensors)) {
		if strings.HasSuffix(other, "."+name) || "model."+other == name {
			return fmt.Errorf("the weights have %s in place of %s; save a LlamaForCausalLM, with no wrapper", other, name)
		}
	}
	return fmt.Errorf("the weights lack %s, which config.json calls for", name)
}

func elements(shape []int) int64 {
	n := int64(1)
	for _, size := range shape {
		n *= int64(size)
	}
	return n
}

// A clone that was made without Git LFS has a few lines of text in place of each large file.
var (
	lfsPointer    = []byte("version https://git-lfs")
	errLFSPointer = errors.New("it is a Git LFS pointer, not the file itself; run git lfs pull")
)

func readJSON[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF")) // the byte-order mark of Windows editors
	var syntax *json.SyntaxError
	switch err = json.Unmarshal(data, into); {
	case err == nil:
		return nil
	case bytes.HasPrefix(data, lfsPointer):
		err = errLFSPointer
	case !utf8.Valid(data) || bytes.Contains(data, []byte{0}):
		err = errors.New("it is not UTF-8 text; save it as that")
	case errors.As(err, &syntax):
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	return fmt.Errorf("%s: %w", path, err)
}
