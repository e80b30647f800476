package itemfile

import "os"

// Scratch is a temporary file that only its owner may read, and that Close removes.
type Scratch struct{ *os.File }

// NewScratch creates a temporary file in dir, and dir itself if need be.
func NewScratch(dir string) (Scratch, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Scratch{}, err
	}
	file, err := os.CreateTemp(dir, "scratch-*")
	if err != nil {
		return Scratch{}, err
	}
	_ = os.Remove(file.Name()) // Where an open file can be removed, even a killed process leaves nothing behind.
	return Scratch{file}, nil
}

// Close closes and removes the file.
func (s Scratch) Close() error {
	err := s.File.Close()
	_ = os.Remove(s.Name()) // It may be gone already.
	return err
}
