package actors

// Held is the number of sessions in memory.
func (s *Supervisor) Held() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held)
}
