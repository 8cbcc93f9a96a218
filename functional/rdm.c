#include "shared/messages.h"

int main(int argc, char **argv)
{
	return messages_main("fi_rdm", "Messages on reliable connectionless endpoints", "rdm", argc,
			     argv);
}
