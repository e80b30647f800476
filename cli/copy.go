package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/migrations"
)

// maskVariable holds the secret for masks. It is no flag, because other users can see a command line.
const maskVariable = "KEYSHIFT_MASK_SECRET"

// copySource holds the flags that say where a copy reads.
type copySource struct {
	name, profile, role, endpoint string
	stage                         design.Stage
}

func (a *app) copy() *cobra.Command {
	o := migrations.CopyOptions{MaskSecret: os.Getenv(maskVariable)}
	var from copySource
	cmd := &cobra.Command{
		Use:   "copy --from STAGE",
		Short: "Copy another stage's records into this one, with sensitive fields masked",
		Long: `Copy the records of another stage into --stage, which must be empty and at the same or a
later step. Fields marked ap.Sensitive are masked, equal values alike, so keys and
references still match. Set $` + maskVariable + ` to keep the same masks after the source migrates.
JSON: the fields of migrations.CopyResult.`,
		Example: `  migrate copy --from prod --stage staging --max-rcu 500
  migrate copy --from prod --from-profile prod-readonly --stage local`,
	}
	cmd.RunE = a.online(func(ctx context.Context, s *session) error {
		source, release, err := a.openSource(ctx, s, from)
		if err != nil {
			return err
		}
		defer release()
		r, err := s.runner.Copy(ctx, source, o)
		if r != nil {
			a.console.Leave(console.Result{Data: r, Text: copyText(r), Findings: r.Findings, Rejects: r.Rejects.File, Rejected: r.Rejects.Count})
		}
		if r != nil && ctx.Err() != nil {
			return console.Stopped("interrupted before all the records were copied", "run the command again with --overwrite")
		}
		return err
	}, namesEntities(cmd, &o.Entities), func(design.History) error { return a.checkSource(&from) })
	flags := cmd.Flags()
	flags.StringVar(&from.name, "from", "", "Read the records of this `STAGE`")
	flags.StringVar(&from.profile, "from-profile", "", "Read with the AWS profile `NAME`, such as one for another account")
	flags.StringVar(&from.role, "from-role", "", "Assume the role with this `ARN` to read")
	flags.Var(console.URL(&from.endpoint), "from-endpoint", "Read from this `URL` (default that of --endpoint)")
	flags.BoolVar(&o.Overwrite, "overwrite", false, "Copy although the target has data: records with the same keys are replaced, and the others stay")
	_ = cmd.RegisterFlagCompletionFunc("from", cobra.FixedCompletions(a.stageNames(), cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	entitiesFlag(cmd, &o.Entities)
	a.tenantFlag(cmd, &o.Tenant)
	limitFlags(cmd, &o.Limits)
	return cmd
}

// checkSource checks the flags of a copy, and finds its source.
func (a *app) checkSource(from *copySource) (err error) {
	switch from.stage, err = a.findStage(from.name); {
	case err != nil:
		return err
	case from.name == "":
		return console.Usage("name the stage to read with --from: one of %s", strings.Join(a.stageNames(), ", "))
	case from.stage.Local() && from.profile+from.role != "":
		return console.Usage("the stage local uses no AWS credentials: leave out --from-profile and --from-role")
	}
	// A misspelt name in ap.Sensitive is such a fault.
	return decl.Of(a.project.Model, nil).AllFaults().Err()
}

// openSource connects to the stage that a copy reads.
func (a *app) openSource(ctx context.Context, target *session, from copySource) (_ *migrations.Runner, release func(), _ error) {
	settings, release, err := a.connect(ctx, from.stage, cmp.Or(from.endpoint, a.endpoint), config.WithSharedConfigProfile(from.profile))
	if err != nil {
		return nil, nil, err
	}
	if from.role != "" {
		settings.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(settings), from.role))
		if _, err := settings.Credentials.Retrieve(ctx); err != nil {
			release()
			return nil, nil, &console.Failure{
				Exit: console.ExitFailed, Code: "failed", Message: fmt.Sprintf("cannot assume the role %s: %v", from.role, err),
				Fix: "allow your own role sts:AssumeRole on it, and name yours in its trust policy",
			}
		}
	}
	runner, err := migrations.New(migrations.Config{
		History: target.history, Stage: from.stage, AWS: settings, Transforms: a.project.Model.Transforms(), WorkDir: workDir(),
	})
	if err != nil {
		release()
	}
	return runner, release, err
}

func copyText(r *migrations.CopyResult) string {
	if len(r.Masked) == 0 {
		return loadText(&r.LoadResult) + "No field is marked ap.Sensitive, so none was masked.\n"
	}
	return loadText(&r.LoadResult) + "Masked these fields:\n" + byEntity(r.Masked, func(names []string) string { return strings.Join(names, ", ") })
}
