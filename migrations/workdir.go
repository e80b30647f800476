package migrations

import (
	"context"
	"crypto/rand"
	"errors"
	"os"

	"github.com/keyshift-dev/keyshift/internal/scan/spill"
)

const keepFiles = "keep the files in S3 with `--spill s3://BUCKET/PREFIX`"

// probeSpill returns why the spill files cannot be written, or nil.
func (r *Runner) probeSpill(ctx context.Context) error {
	folder := "spill/probe-" + rand.Text()
	if err := r.config.Spill.Put(ctx, folder+"/probe", []byte{0}); err != nil {
		return err
	}
	return r.config.Spill.Remove(ctx, folder)
}

// checkSpill refuses a step whose pass would have nowhere to keep its files. It is asked
// before the route changes, so that stores are not left writing both sides for nothing.
func (s *session) checkSpill(ctx context.Context, m *move, kind Kind) error {
	if s.spillWorks || kind != KindContract && !m.touchesItems() && !m.scope.Checks() {
		return nil
	}
	if err := s.probeSpill(ctx); err != nil {
		return refusal("spill-unwritable", "the step compares items through working files, which cannot be written: "+err.Error(),
			"run the command in a folder that may be written; or "+keepFiles+", in a bucket that this role may write")
	}
	s.spillWorks = true
	return nil
}

// withScratch is for a call that never resumes, and so keeps no file. If the work folder
// may not be written, it returns a runner that uses a temporary one, until done.
func (r *Runner) withScratch(ctx context.Context) (_ *Runner, done func()) {
	if _, local := r.config.Spill.(spill.Dir); !local || r.probeSpill(ctx) == nil {
		return r, func() {}
	}
	dir, err := os.MkdirTemp("", "keyshift-")
	if err != nil {
		return r, func() {} // The first file names the folder that the user chose.
	}
	moved := *r
	moved.config.Spill = spill.Dir(dir)
	return &moved, func() { _ = os.RemoveAll(dir) }
}

// unlessFutile turns "out of time" into a refusal if runs like this one will never finish.
// A pipeline would otherwise start them for ever.
func (s *session) unlessFutile(caller, ctx context.Context, err error) error {
	switch {
	case !errors.Is(explain(ctx, err), ErrOutOfTime) || errors.Is(caller.Err(), context.Canceled):
	case s.counts != nil && s.counts.Restarted.Load():
		return refusal("pass-lost",
			"the working files of the last run's scan are not here, so this run began the scan again, and ran out of time too: runs like it will never finish",
			keepFiles+"; or keep the folder .keyshift between runs; or give one run enough time with --for")
	case s.unread && !s.advanced:
		return refusal("run-too-short",
			"the step must read the streams up to the present within one run, and this run had too little time for that: runs like it will never finish",
			"give one run more time with --for")
	}
	return err
}
