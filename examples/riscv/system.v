// A PicoRV32 with memory, flash, a console and a Spikewright core, on one AXI-Lite bus.
// `CORE names the core's module. Its streams are tied off, so the CPU has only its registers.
//
//   0x0000_0000  memory, loaded from +program=FILE
//   0x2000_0000  flash, kept in +flash=FILE while the power is off
//   0x4000_0000  the core
//   0x8000_0000  the console: standard input and output. The end of the input cuts the power.
module system(input clk);
  localparam WORDS = 1 << 20;
  localparam STDIN = 32'h8000_0000;

  reg [3:0] age = 0;
  wire rst = age != 15;
  always @(posedge clk) age <= age + rst;

  wire awvalid, wvalid, bready, arvalid, rready, irq, trap;
  wire [31:0] awaddr, araddr, wdata;
  wire [3:0] wstrb;
  wire core_awready, core_wready, core_bvalid, core_arready, core_rvalid;
  wire [1:0] core_bresp, core_rresp;
  wire [31:0] core_rdata;
  wire writes_core = awaddr[30];
  wire reads_core = araddr[30];
  reg bvalid, rvalid;
  reg [31:0] rdata;

  picorv32_axi #(
      .BARREL_SHIFTER(1), .ENABLE_IRQ(1), .LATCHED_IRQ(0), .STACKADDR(4 * WORDS)
  ) cpu (
      .clk(clk), .resetn(!rst), .trap(trap), .irq({28'b0, irq, 3'b0}),
      .mem_axi_awvalid(awvalid), .mem_axi_awready(!writes_core || core_awready), .mem_axi_awaddr(awaddr),
      .mem_axi_wvalid(wvalid), .mem_axi_wready(!writes_core || core_wready),
      .mem_axi_wdata(wdata), .mem_axi_wstrb(wstrb),
      .mem_axi_bvalid(bvalid || core_bvalid), .mem_axi_bready(bready),
      .mem_axi_arvalid(arvalid), .mem_axi_arready(!reads_core || core_arready), .mem_axi_araddr(araddr),
      .mem_axi_rvalid(rvalid || core_rvalid), .mem_axi_rready(rready),
      .mem_axi_rdata(core_rvalid ? core_rdata : rdata),
      .pcpi_wr(1'b0), .pcpi_rd(32'b0), .pcpi_wait(1'b0), .pcpi_ready(1'b0)
  );

  `CORE core (
      .clk(clk), .rst(rst), .irq(irq), .s_axis_tvalid(1'b0), .m_axis_tready(1'b0),
      .s_axil_awvalid(awvalid && writes_core), .s_axil_awready(core_awready), .s_axil_awaddr(awaddr[9:0]),
      .s_axil_wvalid(wvalid && writes_core), .s_axil_wready(core_wready),
      .s_axil_wdata(wdata), .s_axil_wstrb(wstrb),
      .s_axil_bvalid(core_bvalid), .s_axil_bready(bready), .s_axil_bresp(core_bresp),
      .s_axil_arvalid(arvalid && reads_core), .s_axil_arready(core_arready), .s_axil_araddr(araddr[9:0]),
      .s_axil_rvalid(core_rvalid), .s_axil_rready(rready), .s_axil_rresp(core_rresp),
      .s_axil_rdata(core_rdata)
  );

  reg [31:0] memory[0:WORDS-1];
  reg [31:0] flash[0:WORDS-1];
  reg [8*64-1:0] program_file, flash_file;
  initial begin
    if ($value$plusargs("program=%s", program_file)) $readmemh(program_file, memory);
    if ($value$plusargs("flash=%s", flash_file)) $readmemh(flash_file, flash);
  end

  wire writes = awvalid && !writes_core;
  wire reads = arvalid && !reads_core;
  wire [19:0] written = awaddr[21:2];
  wire [31:0] mask = {{8{wstrb[3]}}, {8{wstrb[2]}}, {8{wstrb[1]}}, {8{wstrb[0]}}};
  integer letter;
  always @(posedge clk) begin
    bvalid <= !rst && writes;
    rvalid <= !rst && reads;
    rdata <= araddr[29] ? flash[araddr[21:2]] : memory[araddr[21:2]];
    if (!rst && writes) begin
      if (awaddr[31]) $write("%c", wdata[7:0]);
      else if (awaddr[29]) flash[written] <= flash[written] & ~mask | wdata & mask;
      else memory[written] <= memory[written] & ~mask | wdata & mask;
    end
    if (!rst && reads && araddr[31]) begin
      $fflush;
      letter = $fgetc(STDIN);
      rdata <= letter;
      if (letter < 0) begin
        $writememh(flash_file, flash);
        $finish;
      end
    end
    // PicoRV32 ignores a response, so a driver's wrong access would go unseen.
    if (!rst && (trap || core_bvalid && core_bresp != 0 || core_rvalid && core_rresp != 0)) begin
      $display("The CPU trapped, or the core refused an access at %h.", araddr);
      $stop;
    end
  end
endmodule
