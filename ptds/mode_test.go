package ptds_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/purecuda/purecuda/ptds"
)

func TestParse(t *testing.T) {
	for want, values := range map[ptds.Mode][]string{
		ptds.PerThread: {"1", "2", "-1", "+1", "007", "10", "99999999999999999999999", "true", "TRUE", "Yes", "oN", " 1 ", "1\r\n", `"1"`, `'on'`, ` " yes " `, `"'1'"`},
		ptds.Legacy:    {"", " ", "0", "00", "-0", "+0", "false", "No", "OFF", `""`, `'0'`, "\t0\n"},
	} {
		for _, value := range values {
			got, err := ptds.Parse(value)
			require.NoError(t, err, "%q", value)
			assert.Equal(t, want, got, "%q", value)
		}
	}
}

func TestParseNamesVariableValueAndChoices(t *testing.T) {
	for _, value := range []string{"maybe", "y", "1.0", "0x1", "1 1", "1x1", "-", "--1", `"1`, `"1'`, `"`, "1_0", "１", "per-thread", "\x1b[2J"} {
		_, err := ptds.Parse(value)
		require.ErrorIs(t, err, ptds.ErrInvalid, "%q", value)
		for _, part := range []string{ptds.EnvVar, strconv.Quote(value), "true, yes or on", "false, no, off"} {
			assert.ErrorContains(t, err, part)
		}
	}
}

func TestParseAnyInteger(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64().Draw(t, "n")
		quote := rapid.SampledFrom([]string{"", `"`, "'", " "}).Draw(t, "quote")
		mode, err := ptds.Parse(quote + strconv.FormatInt(n, 10) + quote)
		require.NoError(t, err)
		assert.Equal(t, n != 0, mode == ptds.PerThread)
	})
}

func TestFromEnv(t *testing.T) {
	for value, want := range map[string]ptds.Mode{"1": ptds.PerThread, "0": ptds.Legacy} {
		t.Setenv("PURECUDA_PER_THREAD_DEFAULT_STREAM", value)
		got, err := ptds.FromEnv()
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestString(t *testing.T) {
	var zero ptds.Mode
	assert.Equal(t, "legacy", zero.String())
	assert.Equal(t, "per-thread", ptds.PerThread.String())
	assert.Equal(t, "Mode(7)", ptds.Mode(7).String())
}

func TestPick(t *testing.T) {
	assert.Equal(t, "cuLaunchKernel", ptds.Legacy.Pick("cuLaunchKernel", "cuLaunchKernel_ptsz"))
	assert.Equal(t, "cuLaunchKernel_ptsz", ptds.PerThread.Pick("cuLaunchKernel", "cuLaunchKernel_ptsz"))
	assert.Equal(t, "cuInit", ptds.PerThread.Pick("cuInit", ""))
}
