package session

import (
	"reflect"
	"testing"

	"harness-node/events"
)

func TestEveryCommandCanTravel(t *testing.T) {
	prompt := Prompt{events.InputQueued{Parts: []events.Part{events.TextPart("hello")}, Delivery: events.DeliverNextTurn}}
	for _, command := range append([]Command{prompt, ResumeGoal{events.Limits{MaxSteps: 7}, true}}, commands...) {
		name, data, err := EncodeCommand(command)
		if err != nil {
			t.Fatal(err)
		}
		got, err := DecodeCommand(name, data)
		if err != nil {
			t.Fatal(err)
		}
		if _, again, _ := EncodeCommand(got); reflect.TypeOf(got) != reflect.TypeOf(command) || string(again) != string(data) {
			t.Errorf("%s %s came back as %#v", name, data, got)
		}
	}
}
