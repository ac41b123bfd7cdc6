// One hot call through an interface, and one to a function that is too large to inline without a profile.
// Both could print, so they have stack frames, and frame pointers find their caller too.
package main

type shape interface{ area(scale uint64) uint64 }

type square struct{ side uint64 }

type circle struct{ radius uint64 }

func twist(x uint64) uint64 { return (x ^ x>>29) * 0xbf58476d1ce4e5b9 }

func (s *square) area(scale uint64) uint64 {
	if scale == 0 {
		println()
	}
	return twist(twist(twist(s.side * scale)))
}

func (c *circle) area(scale uint64) uint64 { return 3 * c.radius * scale }

func scramble(x uint64) uint64 {
	for i := 0; i < 4; i++ {
		x = twist(x) + twist(x+1)
		x = twist(x) ^ twist(x+2)
		x = twist(x) - twist(x+3)
	}
	if x == 0 {
		println()
	}
	return x
}

var shapes = []shape{&square{3}, &circle{2}}

func main() {
	sum := uint64(1)
	for i := 0; i < 8000000; i++ {
		sum += shapes[i>>23].area(sum)
		sum += scramble(sum)
	}
	println(sum)
}
