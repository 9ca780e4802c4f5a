package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purecuda/purecuda/cuda/half"
)

// smallJSON describes small, and leaves out what has a default.
const smallJSON = `{
  "model_type": "llama", "vocab_size": 40, "hidden_size": 16, "intermediate_size": 24,
  "num_hidden_layers": 1, "num_attention_heads": 1, "max_position_embeddings": 20
}`

func write(t *testing.T, dir, name string, data []byte) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
}

// save writes smallJSON and c's tensors as save_pretrained would, and returns the folder.
func save(t *testing.T, c *checkpoint, dtype string, shards int) string {
	dir, index := t.TempDir(), map[string]string{}
	write(t, dir, "config.json", []byte(smallJSON))
	for shard := range shards {
		file := "model.safetensors"
		if shards > 1 {
			file = fmt.Sprintf("model-%05d-of-%05d.safetensors", shard+1, shards)
		}
		header, data := map[string]any{"__metadata__": map[string]string{"format": "pt"}}, []byte{}
		for i, name := range slices.Sorted(maps.Keys(c.tensors)) {
			if i%shards != shard {
				continue
			}
			from := len(data)
			for _, x := range floats(t, c.tensors[name]) {
				switch dtype {
				case "BF16":
					data = binary.LittleEndian.AppendUint16(data, half.NewBFloat16(x).Bits())
				case "F16":
					data = binary.LittleEndian.AppendUint16(data, half.NewFloat16(x).Bits())
				default:
					data = binary.LittleEndian.AppendUint32(data, math.Float32bits(x))
				}
			}
			header[name], index[name] = tensor{Type: dtype, Shape: c.tensors[name].Shape, Offsets: [2]int64{int64(from), int64(len(data))}}, file
		}
		text, err := json.Marshal(header)
		require.NoError(t, err)
		write(t, dir, file, slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text)+2)), text, []byte("  "), data))
	}
	if shards > 1 {
		text, err := json.Marshal(map[string]any{"weight_map": index})
		require.NoError(t, err)
		write(t, dir, "model.safetensors.index.json", text)
	}
	return dir
}

// withKeys returns smallJSON with more keys. Of two with one name, the later counts.
func withKeys(keys string) []byte { return []byte(strings.Replace(smallJSON, "\n}", ", "+keys+"}", 1)) }

func open(t *testing.T, dir string) *checkpoint {
	c, err := openCheckpoint(dir)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestEveryTypeIsReadAsBFloat16(t *testing.T) {
	source := randomCheckpoint(small)
	for dtype, shards := range map[string]int{"BF16": 1, "F16": 2, "F32": 3} {
		c := open(t, save(t, source, dtype, shards))
		for name, tensor := range source.tensors {
			var want []byte
			for _, x := range floats(t, tensor) {
				if dtype == "F16" {
					x = half.NewFloat16(x).Float32()
				}
				want = binary.LittleEndian.AppendUint16(want, half.NewBFloat16(x).Bits())
			}
			got := make([]byte, len(want))
			for _, piece := range [][2]int{{0, 5}, {5, len(got)}} {
				_, err := io.ReadFull(io.NewSectionReader(c.tensors[name], int64(piece[0]), int64(len(got))), got[piece[0]:piece[1]])
				require.NoError(t, err)
			}
			require.Equal(t, want, got, "%s in %s", name, dtype)
		}
	}
}

func TestTiedEmbeddings(t *testing.T) {
	for _, omitted := range []string{headName, embeddingName} {
		source := randomCheckpoint(small)
		delete(source.tensors, omitted)
		source.tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = source.tensors[normName]
		dir := save(t, source, "BF16", 1)
		_, err := openCheckpoint(dir)
		require.ErrorContains(t, err, "the weights lack "+omitted)
		write(t, dir, "config.json", withKeys(`"tie_word_embeddings": true`))
		c := open(t, dir)
		assert.Same(t, c.tensors[embeddingName], c.tensors[headName])
	}
}

func TestConfigsOfBothVersions(t *testing.T) {
	const llama3 = `"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64`
	// These are the inv_freq of transformers 5.17.
	want := []float32{1, 0.459863275, 0.0976166278, 0.0121561559, 0.00559017016, 0.0025707141, 0.00118217699, 0.000543639821}
	dir := t.TempDir()
	for _, keys := range []string{
		`"rope_parameters": {"rope_type": "llama3", "rope_theta": 500.0, ` + llama3 + `}`,
		`"rope_theta": 500, "rope_scaling": {"rope_type": "llama3", ` + llama3 + `}`,
		`"rope_theta": 5e2, "rope_scaling": {"type": "llama3", ` + llama3 + `}, "head_dim": null, "num_key_value_heads": null`,
	} {
		for _, data := range [][]byte{withKeys(keys), bytes.ReplaceAll(append([]byte("\uFEFF"), withKeys(keys)...), []byte("\n"), []byte("\r\n"))} {
			write(t, dir, "config.json", data)
			c, err := readConfig(dir)
			require.NoError(t, err)
			assert.InEpsilonSlice(t, want, c.frequencies(), 1e-6, keys)
		}
	}

	write(t, dir, "config.json", withKeys(`"rope_scaling": null, "eos_token_id": 2`))
	c, err := readConfig(dir)
	require.NoError(t, err)
	assert.Equal(t, small.frequencies(), c.frequencies())
	assert.Equal(t, idList{2}, c.Stop)
	write(t, dir, "generation_config.json", []byte(`{"eos_token_id": [3, 4]}`))
	c, err = readConfig(dir)
	require.NoError(t, err)
	assert.Equal(t, idList{3, 4}, c.Stop)
}

func TestConfigsThatAreRefused(t *testing.T) {
	dir := save(t, randomCheckpoint(small), "BF16", 1)
	for keys, want := range map[string]string{
		`"model_type": "qwen2"`:                           `model_type "qwen2" is not implemented`,
		`"hidden_act": "gelu"`:                            `hidden_act "gelu" is not implemented`,
		`"attention_bias": true`:                          "attention_bias is not implemented",
		`"mlp_bias": true`:                                "mlp_bias is not implemented",
		`"sliding_window": 8`:                             "sliding_window is not implemented",
		`"quantization_config": {"bits": 4}`:              "quantization_config is not implemented",
		`"partial_rotary_factor": 0.5`:                    "partial_rotary_factor is not implemented",
		`"rope_scaling": {"type": "linear", "factor": 2}`: `rope_type "linear" is not implemented`,
		`"rope_parameters": {"rope_type": "yarn"}`:        `rope_type "yarn" is not implemented`,
		`"rope_parameters": {"rope_type": "llama3"}`:      "needs a factor",
		`"rope_theta": 0`:                                 "rope_theta is 0",
		`"head_dim": 100`:                                 "head_dim 100 is not implemented",
		`"num_attention_heads": 0`:                        "num_attention_heads is missing",
		`"num_key_value_heads": 3`:                        "num_key_value_heads, 3, does not divide",
		`"hidden_size": "16"`:                             "hidden_size",
		`"hidden_size": 16,`:                              "config.json: line 3: invalid character",
		`"vocab_size": 41`:                                "model.embed_tokens.weight has the shape [40 16], but config.json calls for [41 16]",
		`"num_hidden_layers": 16000000`:                   "the weights lack model.layers.1.input_layernorm.weight",
	} {
		write(t, dir, "config.json", withKeys(keys))
		_, err := openCheckpoint(dir)
		assert.ErrorContains(t, err, want, keys)
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	const shard, index = "model-00002-of-00002.safetensors", "model.safetensors.index.json"
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1234\n"
	source := randomCheckpoint(small)
	dir := save(t, source, "BF16", 2)
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return string(data)
	}
	good := read(shard)
	for _, c := range []struct{ file, content, want string }{
		{shard, "", shard + ": it is truncated"},
		{shard, good[:5], shard + ": it is truncated"},
		{shard, good[:100], shard + ": it is truncated"},
		{shard, good[:len(good)-1], shard + ": it is truncated"},
		{shard, strings.ReplaceAll(good, "\n", "\r\n"), shard + ": it is truncated or changed"},
		{shard, pointer, shard + ": it is a Git LFS pointer"},
		{shard, "<!DOCTYPE html>", `not a safetensors file: it starts with "<!DOCTYPE html>"`},
		{shard, strings.Replace(good, `{"`, `["`, 1), "its header is damaged"},
		{shard, strings.Replace(good, "[0,", "[2,", 1), "but the tensor before ends at 0"},
		{shard, strings.Replace(good, `"BF16"`, `"I16" `, 1), `the type "I16", which is not implemented`},
		{shard, strings.Replace(good, `"BF16"`, `"F32" `, 1), "bytes, which is not [40 16] of F32"},
		{shard, read("model-00001-of-00002.safetensors"), "another shard has"},
		{index, pointer, index + ": it is a Git LFS pointer"},
		{index, `{"weight_map": {"a": "absent.safetensors"}}`, "the checkpoint is incomplete"},
		{index, `{"weight_map": {"a": "../model.safetensors"}}`, "in its own folder"},
		{"config.json", "\xFF\xFE{\x00}\x00", "config.json: it is not UTF-8"},
		{"config.json", "", "config.json: line 1: unexpected end"},
	} {
		before := read(c.file)
		write(t, dir, c.file, []byte(c.content))
		_, err := openCheckpoint(dir)
		assert.ErrorContains(t, err, c.want)
		write(t, dir, c.file, []byte(before))
	}

	require.NoError(t, os.Remove(filepath.Join(dir, index)))
	_, err := openCheckpoint(dir)
	assert.ErrorContains(t, err, "but not the "+index)
	_, err = openCheckpoint(save(t, source, "BF16", 0))
	assert.ErrorContains(t, err, "has neither model.safetensors nor "+index)
	_, err = openCheckpoint(filepath.Join(dir, shard))
	assert.ErrorContains(t, err, "is not a folder")

	source.tensors[layerName(1, "input_layernorm")] = source.tensors[normName]
	_, err = openCheckpoint(save(t, source, "BF16", 1))
	assert.ErrorContains(t, err, "the weights have model.layers.1.input_layernorm.weight")
}

func TestAWrappedModelIsNamed(t *testing.T) {
	for _, name := range []string{"_orig_mod." + embeddingName, "embed_tokens.weight"} {
		source := randomCheckpoint(small)
		source.tensors[name] = source.tensors[embeddingName]
		delete(source.tensors, embeddingName)
		_, err := openCheckpoint(save(t, source, "BF16", 1))
		assert.ErrorContains(t, err, "the weights have "+name+" in place of "+embeddingName)
	}
}
