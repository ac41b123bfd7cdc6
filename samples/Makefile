# Train, profile and rebuild with make, for clang or GCC: make CC=clang
CFLAGS ?= -O2
FLAGS = hotfeed flags --compiler '$(CC)'
FORMAT = $(if $(findstring clang,$(shell $(CC) --version)),extbinary,gcc)
.DELETE_ON_ERROR:

interpreter: interpreter.c profile.name
	flags=$$($(FLAGS) --use "$$(cat profile.name)") && $(CC) $(CFLAGS) $$flags $< -o $@

interpreter-profiled: interpreter.c
	flags=$$($(FLAGS) --training) && $(CC) $(CFLAGS) $$flags $< -o $@

interpreter.prof: interpreter-profiled workload.txt
	hotfeed profile --format $(FORMAT) -o $@ -- ./interpreter-profiled workload.txt

# Names a copy of the profile by its content, which is how ccache sees a change. The same content rebuilds nothing.
profile.name: interpreter.prof
	@name=$$(sha256sum < $< | cut -c1-16).prof && cp $< $$name && { echo $$name | cmp -s - $@ || echo $$name > $@; }
