package sim

import "github.com/purecuda/purecuda/driver"

// tensorMap fills a CUtensorMap. Its bytes are opaque, and not NVIDIA's.
type tensorMap struct {
	address  uint64
	dataType int32
	rank     uint32
	dims     [5]uint64
	strides  [4]uint64
	box      [5]uint32
	steps    [5]uint32
}

func (c *call) tensorMapEncodeTiled() error {
	result := arg[out[tensorMap]](c, 0)
	t := tensorMap{dataType: arg[int32](c, 1), rank: arg[uint32](c, 2), address: arg[uint64](c, 3)}
	dims, strides := ref[uint64](arg[in[uint64]](c, 4)), arg[ref[uint64]](c, 5)
	box, steps := ref[uint32](arg[in[uint32]](c, 6)), ref[uint32](arg[in[uint32]](c, 7))
	switch {
	case c.err != nil:
		return c.err
	case result%64 != 0:
		return failf(invalidValue, "the tensor map at %#x is not aligned to 64 bytes", uint64(result))
	case t.address == 0 || t.address%16 != 0:
		return failf(invalidValue, "the tensor at %#x is not aligned to 16 bytes", t.address)
	case t.rank < 1 || t.rank > 5:
		return failf(invalidValue, "the rank is %d, not 1 to 5", t.rank)
	case t.rank > 1 && strides == 0:
		return failf(invalidValue, "the strides are NULL")
	}
	if err := c.ctx.dev.require(driver.CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED, "tensor maps"); err != nil {
		return err
	}
	for i := range uint64(t.rank) {
		t.dims[i], t.box[i], t.steps[i] = dims.at(i).get(), box.at(i).get(), steps.at(i).get()
		if t.dims[i] == 0 || t.dims[i] > 1<<32 || t.box[i] == 0 || t.box[i] > 256 || t.steps[i] == 0 || t.steps[i] > 8 {
			return failf(invalidValue, "dimension %d has size %d, box %d and element stride %d; they go from 1 to 2^32, 256 and 8", i, t.dims[i], t.box[i], t.steps[i])
		}
		if i == 0 {
			continue
		}
		if t.strides[i-1] = strides.at(i - 1).get(); t.strides[i-1]%16 != 0 || t.strides[i-1] >= 1<<40 {
			return failf(invalidValue, "the stride %d is not a multiple of 16 below 2^40", t.strides[i-1])
		}
	}
	result.set(t)
	return nil
}
