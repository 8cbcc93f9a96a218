#include "shared/messages.h"

int main(int argc, char **argv)
{
	return messages_main("fi_dgram", "Messages on datagram endpoints", "dgram", argc, argv);
}
