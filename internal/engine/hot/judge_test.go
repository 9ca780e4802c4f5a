package hot

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// play gives j launches whose times come from cost, and returns the share that used graphs.
func play(j *judge, launches int, cost func(graph bool, i int) time.Duration) float64 {
	graphs := 0
	for i := range launches {
		p := j.now()
		if p.usesGraphs() {
			graphs++
		}
		if p.isTrial() {
			start := j.ended.Add(time.Second) // the program's own time, which does not count
			if j.ended.IsZero() {
				start = time.Now().Add(time.Hour) // so that no term ends by the clock
			}
			j.record(p, start, start.Add(cost(p.usesGraphs(), i)))
		} else {
			j.count(p, 1)
		}
	}
	return float64(graphs) / float64(launches)
}

func costs(plain, graph time.Duration) func(bool, int) time.Duration {
	return func(usesGraph bool, _ int) time.Duration {
		if usesGraph {
			return graph
		}
		return plain
	}
}

func TestJudgeFollowsTheLoad(t *testing.T) {
	const launches = 20 * longestTerm
	j := newJudge()
	assert.Greater(t, play(j, launches, costs(4000, 2000)), 0.99, "one thread")
	assert.Less(t, play(j, launches, costs(10000, 18000)), 0.06, "many threads")
	assert.Less(t, play(j, launches, costs(4000, 3900)), 0.01, "a narrow win")
	assert.Greater(t, play(j, launches, costs(4000, 2000)), 0.94, "one thread again")
}

func TestJudgeTellsPreemptionFromContention(t *testing.T) {
	slowEvery := func(n int) func(bool, int) time.Duration {
		return func(graph bool, i int) time.Duration {
			if graph && i%n == 0 {
				return 100 * time.Microsecond
			}
			return costs(4000, 2000)(graph, i)
		}
	}
	assert.Greater(t, play(newJudge(), longestTerm, slowEvery(50)), 0.9)
	assert.Less(t, play(newJudge(), longestTerm, slowEvery(5)), 0.1)
}

// These are an H100's figures for eight threads. Plain launches overlap. Replays are quick
// one by one, but the driver makes only one at a time.
func TestJudgeComparesRatesAndNotCalls(t *testing.T) {
	j, now := newJudge(), time.Now()
	for j.now().isTrial() {
		call, apart := 11*time.Microsecond, 1400*time.Nanosecond
		if j.now().usesGraphs() {
			call, apart = 2200*time.Nanosecond, 2400*time.Nanosecond
		}
		now = now.Add(apart)
		j.record(j.now(), now.Add(-call), now)
	}
	assert.Equal(t, plainWon, j.now())
}

func TestPlainLaunchesAreTriedAgainAfterAWhile(t *testing.T) {
	j, then := newJudge(), time.Now().Add(-time.Minute)
	for j.now().isTrial() {
		then = then.Add(time.Microsecond)
		j.record(j.now(), then.Add(-time.Microsecond), then)
	}
	assert.Equal(t, plainWon, j.now())
	j.count(plainWon, 1)
	assert.Equal(t, tryingPlain, j.now())
}

func TestToolsAndTheSimulatorKeepLaunchesPlain(t *testing.T) {
	for _, name := range toolVariables {
		t.Setenv(name, "")
	}
	assert.NotNil(t, choosePolicy(false))
	assert.Nil(t, choosePolicy(true))
	t.Setenv("NV_SANITIZER_INJECTION_PORT_BASE", "49152")
	assert.Nil(t, choosePolicy(false))
}
