package call

import (
	"context"
	"crypto/rand"
	"os"

	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// KeepFiles is the advice for a machine whose working files do not last.
const KeepFiles = "keep the files in S3 with `--spill s3://BUCKET/PREFIX`"

// probeSpill returns why the working files cannot be written, or nil.
func (c *Call) probeSpill(ctx context.Context) error {
	folder := "spill/probe-" + rand.Text()
	if err := c.Spill.Put(ctx, folder+"/probe", []byte{0}); err != nil {
		return err
	}
	return c.Spill.Remove(ctx, folder)
}

// CheckSpill refuses if a comparison would have nowhere to keep its working files.
func (c *Call) CheckSpill(ctx context.Context) error {
	if err := c.probeSpill(ctx); err != nil {
		return protocol.Refusal("spill-unwritable", "the step compares items through working files, which cannot be written: "+err.Error(),
			"run the command in a folder that may be written; or "+KeepFiles+", in a bucket that this role may write")
	}
	return nil
}

// UseScratch is for a call that never resumes, and so keeps no file. If the work folder may
// not be written, the call uses a temporary one, until done.
func (c *Call) UseScratch(ctx context.Context) (done func()) {
	if _, local := c.Spill.(spill.Dir); !local || c.probeSpill(ctx) == nil {
		return func() {}
	}
	dir, err := os.MkdirTemp("", "keyshift-")
	if err != nil {
		return func() {} // The first file then fails, and names the folder that the user chose.
	}
	c.Spill = spill.Dir(dir)
	return func() { _ = os.RemoveAll(dir) }
}
