package actors

import (
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
)

var commands = []Command{
	Create{}, Status{}, Prompt{}, Compact{}, PursueGoal{}, ResumeGoal{}, PauseGoal{},
	ClearGoal{}, Abort{}, Signal{}, Decide{}, Report{},
}

// EncodeCommand readies a command for another node.
func EncodeCommand(command Command) (name string, data []byte, err error) {
	data, err = json.Marshal(command)
	return reflect.TypeOf(command).Name(), data, err
}

// DecodeCommand is the inverse of EncodeCommand.
func DecodeCommand(name string, data []byte) (Command, error) {
	for _, known := range commands {
		if t := reflect.TypeOf(known); t.Name() == name {
			command := reflect.New(t)
			err := json.Unmarshal(data, command.Interface())
			return command.Elem().Interface().(Command), err
		}
	}
	return nil, fmt.Errorf("this node does not know the command %q", name)
}
