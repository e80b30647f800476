package console

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// BoundMemory sets the garbage collector for a command that streams many items through a small heap.
// By default it would run too often while little is live, and double each passing peak. Instead the
// process may use a fixed amount, and more only if its live data needs it, as a function's lookup
// table may. GOGC or GOMEMLIMIT in the environment overrides this.
func BoundMemory() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(400)
		fitMemoryLimit(struct{}{})
	}
}

// fitMemoryLimit sets the limit for the data that is live now, and again after each collection.
func fitMemoryLimit(struct{}) {
	const least, besideHeap = 76 << 20, 16 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetMemoryLimit(max(least, besideHeap+int64(live[0].Value.Uint64())*3/2))
	runtime.AddCleanup(new(*byte), fitMemoryLimit, struct{}{})
}
