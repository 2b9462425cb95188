// A model of AMD's AXI4-Stream FIFO.
module xpm_fifo_axis #(
    parameter FIFO_DEPTH = 2048, TDATA_WIDTH = 32, TID_WIDTH = 1, TDEST_WIDTH = 1, TUSER_WIDTH = 1,
    parameter CLOCKING_MODE = "common_clock", PACKET_FIFO = "false", CDC_SYNC_STAGES = 2, PROG_FULL_THRESH = 10,
    parameter PROG_EMPTY_THRESH = 10, WR_DATA_COUNT_WIDTH = 1, RD_DATA_COUNT_WIDTH = 1,
    // The model ignores these. They only guide synthesis, or turn on features that it always has.
    // verilator lint_off UNUSEDPARAM
    parameter FIFO_MEMORY_TYPE = "auto", ECC_MODE = "no_ecc", USE_ADV_FEATURES = "0707", CASCADE_HEIGHT = 0,
    parameter SIM_ASSERT_CHK = 0, EN_SIM_ASSERT_ERR = "warning", RELATED_CLOCKS = 0
    // verilator lint_on UNUSEDPARAM
) (
    input  logic s_aclk, m_aclk, s_aresetn, injectsbiterr_axis, injectdbiterr_axis,
    input  logic s_axis_tvalid, s_axis_tlast,
    output logic s_axis_tready,
    input  logic [TDATA_WIDTH-1:0] s_axis_tdata,
    input  logic [TDATA_WIDTH/8-1:0] s_axis_tstrb, s_axis_tkeep,
    input  logic [TID_WIDTH-1:0] s_axis_tid,
    input  logic [TDEST_WIDTH-1:0] s_axis_tdest,
    input  logic [TUSER_WIDTH-1:0] s_axis_tuser,
    output logic m_axis_tvalid, m_axis_tlast,
    input  logic m_axis_tready,
    output logic [TDATA_WIDTH-1:0] m_axis_tdata,
    output logic [TDATA_WIDTH/8-1:0] m_axis_tstrb, m_axis_tkeep,
    output logic [TID_WIDTH-1:0] m_axis_tid,
    output logic [TDEST_WIDTH-1:0] m_axis_tdest,
    output logic [TUSER_WIDTH-1:0] m_axis_tuser,
    output logic almost_full_axis, prog_full_axis, almost_empty_axis, prog_empty_axis, sbiterr_axis, dbiterr_axis,
    output logic [WR_DATA_COUNT_WIDTH-1:0] wr_data_count_axis,
    output logic [RD_DATA_COUNT_WIDTH-1:0] rd_data_count_axis
);
  `include "xclhost_xpm.svh"

  localparam bit HasOneClock = is(text_t'(CLOCKING_MODE), "common_clock");
  localparam int Crossing = HasOneClock ? 0 : CDC_SYNC_STAGES;

  wire rd_clk = HasOneClock ? s_aclk : m_aclk;
  logic full, empty, rd_rst_busy;
  logic [4:0] unused;
  int ends_written = 0, ends_seen, ends_read = 0;

  xpm_fifo_async #(
      .FIFO_WRITE_DEPTH(FIFO_DEPTH),
      .WRITE_DATA_WIDTH(1 + TUSER_WIDTH + TDEST_WIDTH + TID_WIDTH + TDATA_WIDTH / 8 * 2 + TDATA_WIDTH),
      .READ_MODE("fwft"), .FULL_RESET_VALUE(1), .CDC_SYNC_STAGES(Crossing),
      .PROG_FULL_THRESH(PROG_FULL_THRESH), .PROG_EMPTY_THRESH(PROG_EMPTY_THRESH),
      .WR_DATA_COUNT_WIDTH(WR_DATA_COUNT_WIDTH), .RD_DATA_COUNT_WIDTH(RD_DATA_COUNT_WIDTH)
  ) fifo (
      .*, .rst(!s_aresetn), .wr_clk(s_aclk), .wr_en(s_axis_tvalid), .rd_en(m_axis_tvalid && m_axis_tready),
      .din({s_axis_tlast, s_axis_tuser, s_axis_tdest, s_axis_tid, s_axis_tkeep, s_axis_tstrb, s_axis_tdata}),
      .dout({m_axis_tlast, m_axis_tuser, m_axis_tdest, m_axis_tid, m_axis_tkeep, m_axis_tstrb, m_axis_tdata}),
      .almost_full(almost_full_axis), .prog_full(prog_full_axis), .wr_data_count(wr_data_count_axis),
      .almost_empty(almost_empty_axis), .prog_empty(prog_empty_axis), .rd_data_count(rd_data_count_axis),
      .injectsbiterr(injectsbiterr_axis), .injectdbiterr(injectdbiterr_axis), .sleep(1'b0),
      .sbiterr(sbiterr_axis), .dbiterr(dbiterr_axis),
      .wr_ack(unused[0]), .overflow(unused[1]), .wr_rst_busy(unused[2]), .data_valid(unused[3]), .underflow(unused[4])
  );

  // A packet FIFO holds a packet back until its end has come.
  always_ff @(posedge s_aclk) ends_written <= ends_written + int'(s_axis_tvalid && s_axis_tready && s_axis_tlast);
  xclhost_delay #(32, Crossing) ends (rd_clk, ends_written, ends_seen);
  always_ff @(posedge rd_clk)
    ends_read <= rd_rst_busy ? ends_seen : ends_read + int'(m_axis_tvalid && m_axis_tready && m_axis_tlast);

  assign s_axis_tready = !full && s_aresetn;
  assign m_axis_tvalid = !empty && (ends_seen != ends_read || !is(text_t'(PACKET_FIFO), "true"));
endmodule
