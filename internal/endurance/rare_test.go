package endurance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/driver/drivertest"
	"github.com/purecuda/purecuda/internal/suite"
)

// rare are sequences that the mix meets too seldom, or gets out of by chance.
var rare = suite.Cases{
	"a blocking call follows the replay of a closed graph": func(e *suite.Env) {
		b, s, store := e.Words(0), e.Stream(), e.Kernel("store")
		g := suite.Must(e.GPU.Capture(func(s *cuda.Stream) error {
			return s.Launch(store, suite.One, b, uint32(1), 20*time.Millisecond)
		}))(e)
		e.OK(s.Replay(g))
		e.OK(g.Close())
		assert.Equal(e, []uint32{1}, e.Read(b))
	},
	"Close does not wait for another GPU's graph": func(e *suite.Env) {
		other := e.Open(0)
		b, store := other.Words(0), e.Kernel("store")
		g, err := e.GPU.Capture(func(s *cuda.Stream) error { return s.Launch(store, suite.One, b, uint32(1), time.Duration(0)) })
		e.OK(err)
		defer g.Close()
		e.OK(e.Await(suite.Go(other.GPU.Close)))
		assert.ErrorIs(e, e.GPU.Replay(g), cuda.ErrClosed)
	},
	"a fault stays on its device in WaitStream": func(e *suite.Env) {
		faultElsewhere(e, func(far *cuda.Stream) error { return far.WaitStream(e.Stream()) })
	},
	"a fault stays on its device in CopyToOn": func(e *suite.Env) {
		faultElsewhere(e, func(far *cuda.Stream) error { return e.Words(1).CopyToOn(far, make([]uint32, 1)) })
	},
}

// faultElsewhere has f be the first to run into a fault of device 1.
func faultElsewhere(e *suite.Env, f func(far *cuda.Stream) error) {
	peer := suite.Must(cuda.Open(1))(e)
	defer peer.Close()
	e.OK(peer.EnablePeerAccess(e.GPU))
	far := suite.Must(peer.NewStream())(e)
	e.Sim.Fault(1, driver.CUDA_ERROR_ILLEGAL_ADDRESS)
	require.ErrorIs(e, f(far), driver.CUDA_ERROR_ILLEGAL_ADDRESS)
	assert.NoError(e, e.GPU.Err(), "device 0")
}

func TestRareSequences(t *testing.T) {
	watch(t, 2*patience, "")
	rare.Simulated(t, drivertest.WithDevices(drivertest.Device{}, drivertest.Device{}))
}
