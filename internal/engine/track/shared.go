package track

import (
	"errors"
	"sync"
)

// sharedObjects are those that a family makes once, and keeps until its last GPU is closed.
type sharedObjects struct {
	mu    sync.Mutex // held while one is made
	byKey map[string]Destroyer
}

// A Destroyer is an object that a family can share.
type Destroyer interface{ Destroy() error }

// Shared returns the family's object for a key, which create makes if there is none. The
// caller has entered c, and gives each key one type.
func Shared[T Destroyer](c *Context, key string, create func() (T, error)) (T, error) {
	s := &c.family.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if object, ok := s.byKey[key].(T); ok {
		return object, nil
	}
	object, err := create()
	if err == nil {
		if s.byKey == nil {
			s.byKey = map[string]Destroyer{}
		}
		s.byKey[key] = object
	}
	return object, err
}

func (s *sharedObjects) destroy() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, object := range s.byKey {
		err = errors.Join(err, object.Destroy())
	}
	return err
}
