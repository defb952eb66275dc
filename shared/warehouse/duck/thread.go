package duck

import (
	"runtime"
	"sync"
)

// A thread makes calls to DuckDB from one system thread. DuckDB's allocator gives threads separate pools, so a call that
// Go had moved to another would not reuse what the last one freed. With large rows, that added up to half to the peak.
type thread chan threadCall

type threadCall struct {
	run  func()
	done chan<- struct{}
}

// idleThreads is a stack, so calls that do not overlap share one thread, even across connections.
var idleThreads struct {
	sync.Mutex
	all []thread
}

// onThread starts run, and returns a channel that closes after it.
func onThread(run func()) <-chan struct{} {
	done := make(chan struct{})
	takeThread() <- threadCall{run, done}
	return done
}

func takeThread() (t thread) {
	idleThreads.Lock()
	defer idleThreads.Unlock()
	if last := len(idleThreads.all) - 1; last >= 0 {
		t, idleThreads.all = idleThreads.all[last], idleThreads.all[:last]
		return t
	}
	t = make(thread, 1)
	go t.serve()
	return t
}

func (t thread) serve() {
	runtime.LockOSThread()
	for call := range t {
		t.answer(call)
	}
}

// answer is idle again before its caller goes on, who would otherwise start another thread.
func (t thread) answer(call threadCall) {
	defer close(call.done)
	call.run()
	idleThreads.Lock()
	defer idleThreads.Unlock()
	idleThreads.all = append(idleThreads.all, t)
}
