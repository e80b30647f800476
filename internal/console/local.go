package console

import (
	"os"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/emulator/shared"
)

// Local returns the AWS settings of the stage local, which have dummy credentials. Without an
// endpoint they reach an emulator that keeps its data under workDir, and shares it with other commands.
func (c *Console) Local(endpoint, workDir string) (_ aws.Config, release func(), _ error) {
	if endpoint != "" {
		return emulator.Config(endpoint), func() {}, nil
	}
	c.NoteOldData(filepath.Join(workDir, "dynamodb"))
	folder, err := shared.Open(filepath.Join(workDir, "emulator"), emulator.Options{ExpiryDelay: emulator.BriefExpiry})
	if err != nil {
		return aws.Config{}, nil, err
	}
	// A failure to close loses nothing: every acknowledged write is already on disk.
	return emulator.InProcess(folder.Service()), func() { _ = folder.Close() }, nil
}

// NoteOldData tells the user how to recover the local data that an earlier release kept in dir, if dir exists.
func (c *Console) NoteOldData(dir string) {
	if _, err := os.Stat(dir); err == nil {
		c.Note(oldData, dir)
	}
}

const oldData = `%s holds tables that an earlier release kept in AWS's DynamoDB Local. The stage local now runs on Keyshift's
own emulator, which cannot read them and leaves them as they are. To bring the items over:
  1. Serve a copy of that folder with your own DynamoDB Local (its licence needs an AWS account): -sharedDb -dbPath COPY
  2. Note the stage's step: migrate status --stage local --endpoint http://localhost:8000
  3. Save each table that the application reads at that step. Leave out the ledger, the old table of a move that has
     cut over, and the new table of one that has not: their items may be stale.
       aws dynamodb scan --table-name TABLE --endpoint-url http://localhost:8000 > TABLE.json
  4. Run migrate up --stage local --to STEP, and then migrate load TABLE.json --stage local for each file.
Then, or if you do not need the items, move the folder away to end this notice.`
