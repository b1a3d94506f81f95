package faults

import "github.com/paytwice/paytwice/internal/link"

// instanceBlock keeps the plan's messages from reaching or leaving an instance whose kill is deferred.
type instanceBlock struct {
	instance  int
	endSignal chan struct{}
}

// BlockInstance holds each later message of the plan that crosses a link of instance, and drops it when endBlock is called.
// To the plan, that instance is then as good as killed.
func (r *MessageRecorder) BlockInstance(instance int) (endBlock func()) {
	block := &instanceBlock{instance, make(chan struct{})}
	r.updateState(func() { r.block = block })
	return func() {
		r.updateState(func() { r.block = nil })
		close(block.endSignal)
	}
}

func (b *instanceBlock) GetScript() link.Script {
	return func(exchange link.Exchange) {
		select {
		case <-b.endSignal:
		case <-exchange.WatchSenderDisconnect():
		}
	}
}

func (*instanceBlock) HandleResponse(*link.Response) {}
