// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The benchmark's link in ns-3: one BBR download, a round trip of 40 ms and a drop-tail buffer of
 * two BDP. Usage: ns3_bulk MBIT_PER_S SECONDS. Prints the goodput in Mbit/s.
 *
 * It records nothing, and has the fewest nodes that can be, so it is ns-3 at its quickest.
 */
#include <iostream>
#include <string>

#include <ns3/applications-module.h>
#include <ns3/core-module.h>
#include <ns3/internet-module.h>
#include <ns3/point-to-point-module.h>
#include <ns3/traffic-control-module.h>

using namespace ns3;

constexpr double RTT_S = 0.040;
constexpr uint32_t PACKET_BYTES = 1500, SEGMENT_BYTES = 1448;
constexpr uint16_t PORT = 5000;

static void configure_tcp(uint32_t bdp_bytes)
{
	Config::SetDefault("ns3::TcpL4Protocol::SocketType", TypeIdValue(TcpBbr::GetTypeId()));
	Config::SetDefault("ns3::TcpSocket::SegmentSize", UintegerValue(SEGMENT_BYTES));
	/* Enough for all that the path can hold, and for recovery. */
	Config::SetDefault("ns3::TcpSocket::SndBufSize", UintegerValue(8 * bdp_bytes));
	Config::SetDefault("ns3::TcpSocket::RcvBufSize", UintegerValue(8 * bdp_bytes));
}

/* Joins the two nodes, and returns the address of the second. */
static Ipv4Address connect(const NodeContainer &nodes, uint64_t rate_bps, uint32_t buffer_packets)
{
	PointToPointHelper link;

	link.SetDeviceAttribute("DataRate", DataRateValue(rate_bps));
	link.SetChannelAttribute("Delay", TimeValue(Seconds(RTT_S / 2)));
	link.SetQueue("ns3::DropTailQueue", "MaxSize",
		      QueueSizeValue(QueueSize(QueueSizeUnit::PACKETS, buffer_packets)));
	link.DisableFlowControl(); /* so that the sender learns of drops only from the network */
	NetDeviceContainer devices = link.Install(nodes);
	InternetStackHelper().Install(nodes);
	return Ipv4AddressHelper("10.0.0.0", "255.255.255.0").Assign(devices).GetAddress(1);
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		std::cerr << "Usage: ns3_bulk MBIT_PER_S SECONDS\n";
		return 2;
	}
	const uint64_t rate_bps = std::stod(argv[1]) * 1e6;
	const double duration_s = std::stod(argv[2]);
	const uint32_t bdp_bytes = rate_bps / 8 * RTT_S;
	NodeContainer nodes(2);

	configure_tcp(bdp_bytes);
	InetSocketAddress client(connect(nodes, rate_bps, 2 * bdp_bytes / PACKET_BYTES), PORT);
	BulkSendHelper sender("ns3::TcpSocketFactory", client);
	sender.SetAttribute("SendSize", UintegerValue(SEGMENT_BYTES));
	sender.Install(nodes.Get(0));
	auto sink = PacketSinkHelper("ns3::TcpSocketFactory", client).Install(nodes.Get(1)).Get(0);

	Simulator::Stop(Seconds(duration_s));
	Simulator::Run();
	std::cout << DynamicCast<PacketSink>(sink)->GetTotalRx() * 8e-6 / duration_s << "\n";
	Simulator::Destroy();
}
