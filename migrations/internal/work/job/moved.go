package job

import (
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// These codes have moved to package scope.
const (
	CodeDiffers = scope.CodeDiffers
	CodeExtra   = scope.CodeExtra
	CodeDeletes = scope.CodeDeletes
	CodeNames   = scope.CodeNames
)

// IsDifference is [scope.IsDifference].
func IsDifference(f design.Finding) bool { return scope.IsDifference(f) }

// Renames is [scope.Scope.Renames].
func Renames(s *scope.Scope) bool { return s.Renames() }
