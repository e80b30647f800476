package constructs_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/constructs"
)

func TestForTenantLimitsLeadingKeys(t *testing.T) {
	release := func(options ...ap.TableOption) (*ap.Entity[book, authorAndISBN], ap.Pattern) {
		books := ap.NewEntity[book, authorAndISBN](ap.NewModel("library").Table("books", options...), "book")
		return books, ap.NewQuery[author, int](books, "by_year", ap.OrderBy("year"))
	}
	books, byYear := release(ap.Tenant("author"))
	p := project(t, books.Model(), next(t, nil, books.Model(), ap.NextOptions{}))
	grant := func(p constructs.Project, access constructs.Access) ([]string, error) {
		d := prod(t, p, 1)
		stack := awscdk.NewStack(d.App, new("api"), nil)
		err := d.Grant(awsiam.NewRole(stack, new("Role"), &awsiam.RoleProps{AssumedBy: awsiam.NewAccountRootPrincipal()}), access)
		return slices.DeleteFunc(allowed(t, templateOf(t, stack), "AWS::IAM::Policy"), func(line string) bool { return !strings.HasPrefix(line, "prod-books") }), err
	}
	limited := func(pattern string) string {
		return ` {"ForAllValues:StringLike":{"dynamodb:LeadingKeys":["` + pattern + `"]}}`
	}
	wantLines(t, must(grant(p, constructs.ForTenant("Le Guin*", constructs.Read(books), constructs.Query(byYear))))(t),
		"prod-books BatchGetItem,GetItem"+limited("Le${$}20Guin${*}#*"), "prod-books/index/gsi1 Query"+limited("Le${$}20Guin${*}#*"))
	wantLines(t, must(grant(p, constructs.ForTenantInTag("tenant", constructs.Write(books))))(t), "prod-books "+writes+limited("${aws:PrincipalTag/tenant}#*"))

	for want, access := range map[string]constructs.Access{
		"cannot limit a scan":  constructs.ForTenant("a", constructs.Scan(books)),
		"cover every tenant":   constructs.ForTenant("a", constructs.Migrate()),
		"the tenant is empty":  constructs.ForTenant("", constructs.Read(books)),
		"not the key of a tag": constructs.ForTenantInTag("a}", constructs.Read(books)),
		"is inside another":    constructs.ForTenant("a", constructs.ForTenant("b", constructs.Read(books))),
	} {
		_, err := grant(p, access)
		wantError(t, err, want)
	}
	shared, _ := release()
	h := next(t, next(t, nil, shared.Model(), ap.NextOptions{}), books.Model(), ap.NextOptions{})
	_, err := grant(project(t, books.Model(), h), constructs.ForTenant("a", constructs.Read(books)))
	wantError(t, err, "do not begin with a tenant at every step")
}
